#include "probes/sites/stand_ins.h"

#include "probes/sites/branch_edges.h"
#include "probes/sites/merged_tests.h"
#include "probes/sites/split_functions.h"
#include "probes/sites/statement_ends.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int farthest_statement = 4;

// Empty unless all the line's candidates in the instance are for this very statement.
MarkedStatement markers_of(const Function& function, size_t instance, const FunctionSource& source,
                           const SourceStatement& statement) {
    const Token& first = statement.tokens[0];
    MarkedStatement marked{&first};
    if (source.first_statement_on(first.line) != &statement)
        return {};
    for (const Candidate& one :
         line_candidates(function, files_of(function, instance), first.line)) {
        if (one.has_instance() && one.instance != instance)
            continue;
        const auto is_its_row = [&](const Row& row) {
            return row.is_statement && row.position() == one.position && row.column == first.column;
        };
        // The line that opens a body is found as the call's entry.
        if (one.kind == Candidate::Kind::InlinedEntry)
            marked.start = source.body().data();
        else if (!one.has_instance() || one.kind != Candidate::Kind::Statement ||
                 (!one.skipped && one.doubt != Reason::NoMarkers &&
                  std::ranges::none_of(function.rows_at(one.position.address), is_its_row)))
            return {};
        marked.markers.push_back(one);
    }
    return marked;
}

MarkedStatement edges_to(const Function& function, size_t instance, const FunctionSource& source,
                         const SourceStatement& statement) {
    const auto fork = fork_before(source, statement);
    if (!fork)
        return {};
    const MarkedStatement choice = markers_of(function, instance, source, fork->choice);
    const MarkedStatement other = markers_of(function, instance, source, fork->other);
    if (!choice.is_sure() || !other.is_sure() || choice.may_precede_test())
        return {};
    return {statement.tokens.data(),
            edges_away_from(other.markers, choice.markers, fork->test, statement)};
}

MarkedStatement end_before(const Function& function, size_t instance, const FunctionSource& source,
                           const SourceStatement& statement) {
    const SourceStatement* before = statement_before(source, statement);
    const MarkedStatement marked =
        before != nullptr ? markers_of(function, instance, source, *before) : MarkedStatement{};
    if (before == nullptr || !marked.is_sure())
        return {};
    return {statement.tokens.data(),
            ends_of_statement(marked.markers, before->tokens, statement, source)};
}

// Nothing unless the statement is seen to be reached from each marker, or never to be.
std::optional<std::vector<Candidate>> stand_ins_from(const MarkedStatement& marked,
                                                     const FunctionSource& source,
                                                     const Token& first, KernelNames& names,
                                                     SourceEffects& effects) {
    const auto route = route_to_statement(source.syntax(), *marked.start, first);
    if (!route)
        return std::nullopt;
    std::vector<Candidate> all;
    for (const Candidate& marker : marked.markers) {
        SourceWalk walk(marker, names, effects);
        walk.take(route->steps, false);
        if (walk.never_arrives())
            continue;
        if (walk.is_lost())
            return std::nullopt;
        all.push_back(stand_in_candidate(walk, marker.file, first.line));
    }
    return all;
}

std::optional<std::vector<Candidate>> sure_stand_ins(const Function& function, size_t instance,
                                                     const FunctionSource& source,
                                                     const SourceStatement& statement,
                                                     KernelNames& names, SourceEffects& effects) {
    for (const MarkedStatement& marked :
         marked_statements_up_to(function, instance, source, statement))
        if (auto found = marked.is_sure()
                             ? stand_ins_from(marked, source, statement.tokens[0], names, effects)
                             : std::nullopt)
            return found;
    return std::nullopt;
}

// A test that GCC knew the outcome of has values that it knew. One that it merged may have none.
bool follows_unknown_test(const Candidate& marker, const FunctionSource& source,
                          const SourceStatement& statement, KernelNames& names,
                          SourceEffects& effects) {
    const auto fork = fork_before(source, statement);
    const MarkedStatement choice =
        fork ? markers_of(*marker.function, marker.instance, source, fork->choice)
             : MarkedStatement{};
    return fork && std::ranges::any_of(choice.markers, [&](const Candidate& test) {
               if (test.position.address != marker.position.address)
                   return false;
               SourceWalk walk(test, names, effects);
               walk.take({{RouteStep::Kind::True, fork->test.subspan(1)}}, false);
               return walk.lacks_value();
           });
}

// Rather than following the end of a test that began on an earlier line.
bool begins_line(const SourceStatement& statement) {
    const Token* first = statement.tokens.data();
    return first[-1].line != first->line || is_one_of(first[-1].text, {"else", ":"});
}

Candidate unseen_line(const Function& function, size_t instance, u64 line) {
    const Die die = function.instances[instance].die;
    const std::vector<Range>& code = function.ranges(instance);
    return {.kind = Candidate::Kind::Statement,
            .position = {code.empty() ? function.entry() : code[0].begin},
            .name = name_of(die),
            .file = function.unit.declaring_file(die),
            .line = line,
            .skipped = {Reason::NoCodeOnLine, std::to_string(line)}};
}

} // namespace

bool MarkedStatement::is_sure() const {
    return !markers.empty() && std::ranges::none_of(markers, [](const Candidate& one) {
        return one.doubt || one.skipped;
    });
}

bool MarkedStatement::may_precede_test() const {
    return std::ranges::any_of(markers, [](const Candidate& one) {
        return !one.stand_in && one.has_instance() &&
               merged_test_before(*one.function, one.instance, one.position) != MergedTest::None;
    });
}

bool has_guard(const std::vector<Candidate>& stand_ins) {
    return std::ranges::any_of(stand_ins,
                               [](const Candidate& one) { return one.stand_in->guard != nullptr; });
}

std::vector<MarkedStatement> marked_statements_up_to(const Function& function, size_t instance,
                                                     const FunctionSource& source,
                                                     const SourceStatement& statement) {
    std::vector<MarkedStatement> all;
    // What follows a marker in the first half of a split function may be in the other.
    if (!function.unit.has_markers || !function.is_optimised() || !function.flow().complete() ||
        is_split(function, instance))
        return all;
    std::vector<MarkedStatement> ends; // at which fewer variables are known
    const SourceStatement* one = &statement;
    for (int distance = 0; distance <= farthest_statement; distance++) {
        all.push_back(markers_of(function, instance, source, *one));
        if (!all.back().is_sure()) {
            all.push_back(edges_to(function, instance, source, *one));
            ends.push_back(end_before(function, instance, source, *one));
        }
        if (!one->dominator)
            break;
        one = &source.statements()[*one->dominator];
    }
    std::ranges::move(ends, std::back_inserter(all));
    std::erase_if(all, [](const MarkedStatement& marked) { return marked.markers.empty(); });
    // Of those that may stand before a test, the earliest is before the fewest.
    std::ranges::reverse(std::ranges::stable_partition(
        all, [](const MarkedStatement& marked) { return !marked.may_precede_test(); }));
    return all;
}

Candidate stand_in_candidate(const SourceWalk& walk, std::string file, u64 line) {
    const auto stand_in = std::make_shared<const StandIn>(walk.stand_in());
    Candidate candidate = stand_in->marker;
    candidate.kind = stand_in->callee ? Candidate::Kind::InlinedEntry : Candidate::Kind::Statement;
    if (stand_in->callee)
        candidate.instance = candidate.function->instances.size();
    candidate.name = name_of(walk.subprogram());
    candidate.file = std::move(file);
    candidate.line = line;
    candidate.stand_in = stand_in;
    return candidate;
}

LineCandidates line_candidates_or_stand_ins(const Function& function, const std::vector<u32>& files,
                                            u64 line, KernelNames& names) {
    LineCandidates all{line_candidates(function, files, line)};
    if (!function.unit.has_markers || !std::ranges::all_of(all.found, &Candidate::has_instance))
        return all;
    SourceEffects effects(function.image, function.unit);
    for (const size_t instance : instances_declared_in(function, files)) {
        const auto is_own = [&](const Candidate& one) { return one.instance == instance; };
        MarkedStatement own;
        std::ranges::copy_if(all.found, std::back_inserter(own.markers), is_own);
        const auto source =
            (!own.is_sure() || own.may_precede_test()) && files_of(function, instance) == files
                ? FunctionSource::of(function, instance)
                : std::nullopt;
        const SourceStatement* statement = source ? source->first_statement_on(line) : nullptr;
        if (!source || statement == nullptr || line == source->first_line() ||
            !begins_line(*statement))
            continue;
        if (auto found = sure_stand_ins(function, instance, *source, *statement, names, effects);
            found && (!own.is_sure() || has_guard(*found))) {
            std::erase_if(all.found, is_own);
            std::ranges::move(*found, std::back_inserter(all.found));
        } else if (own.markers.empty()) {
            all.unseen.push_back(unseen_line(function, instance, line));
        } else if (statement->tokens[0] == "if" && own.is_sure()) {
            for (Candidate& marker : all.found)
                if (is_own(marker) &&
                    follows_unknown_test(marker, *source, *statement, names, effects))
                    marker.doubt = Reason::TestRemoved;
        }
    }
    return all;
}

std::set<u64> written_lines(const Function& function, const std::vector<u32>& files) {
    std::set<u64> lines;
    if (function.unit.has_markers && function.is_optimised())
        for (const size_t instance : instances_declared_in(function, files))
            if (const auto source = FunctionSource::of(function, instance))
                for (const SourceStatement& statement : source->statements())
                    lines.insert(statement.tokens[0].line);
    return lines;
}

} // namespace probec
