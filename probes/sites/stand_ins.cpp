#include "probes/sites/stand_ins.h"

#include "probes/sites/dropped_paths.h"
#include "probes/sites/merged_tests.h"
#include "probes/sites/split_functions.h"
#include "probes/sites/statement_ends.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int farthest_statement = 4;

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

} // namespace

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
    return std::ranges::any_of(
        stand_ins, [](const Candidate& one) { return one.stand_in && one.stand_in->guard; });
}

bool any_marked_statement_up_to(const Function& function, size_t instance,
                                const FunctionSource& source, const SourceStatement& statement,
                                const std::function<bool(const MarkedStatement&)>& serves) {
    // What follows a marker in the first half of a split function may be in the other.
    if (!function.unit.has_markers || !function.is_optimised() || !function.flow().complete() ||
        is_split(function, instance))
        return false;
    std::vector<MarkedStatement> before_tests;
    const auto serves_now = [&](const MarkedStatement& marked) {
        if (!marked.may_precede_test())
            return !marked.markers.empty() && serves(marked);
        before_tests.push_back(marked);
        return false;
    };
    std::vector<const SourceStatement*> unsure;
    const SourceStatement* one = &statement;
    for (int distance = 0; one != nullptr && distance <= farthest_statement; distance++) {
        const MarkedStatement marked = markers_of(function, instance, source, *one);
        if (serves_now(marked))
            return true;
        if (!marked.is_sure())
            unsure.push_back(one);
        one = one->dominator ? &source.statements()[one->dominator.value_or(0)] : nullptr;
    }
    // Fewer variables are known between two statements.
    for (const SourceStatement* own : unsure) {
        MarkedStatement marked = end_before(function, instance, source, *own);
        if (marked.markers.empty())
            marked = {own->tokens.data(), with_dropped_paths(function, instance, *own)};
        if (serves_now(marked))
            return true;
    }
    // Of those that may stand before a test, the earliest is before the fewest.
    return std::any_of(before_tests.rbegin(), before_tests.rend(), serves);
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

} // namespace probec
