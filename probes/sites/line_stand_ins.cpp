#include "probes/sites/line_stand_ins.h"

#include "probes/sites/split_functions.h"
#include "probes/sites/statement_ends.h"
#include "probes/sites/unmarked_lines.h"

#include <algorithm>

namespace probec {
namespace {

using StandIns = std::optional<std::vector<Candidate>>; // empty if the line never runs

// The `if` that alone leads to the statement, or null.
const SourceStatement* test_before(const FunctionSource& source, const SourceStatement& statement) {
    const SourceStep* own = source.step_of(statement);
    const Tokens test = own != nullptr && own->previous.size() == 1
                            ? source.flow()[own->previous[0]].text
                            : Tokens{};
    return !test.empty() && test[0] == "if" ? source.statement_with(test[0]) : nullptr;
}

class LineStandIns {
public:
    LineStandIns(const Function& function, size_t instance, const FunctionSource& source,
                 const SourceStatement& statement, KernelNames& names)
        : function_(function), instance_(instance), source_(source), statement_(statement),
          names_(names), effects_(function.image, function.unit) {}

    // They are all sure.
    StandIns find() {
        StandIns found = from_up_to(statement_, statement_.tokens[0]);
        return found ? found : on_each_way_to_label();
    }

    // For a sure marker whose stand-ins have no guard. A statement without code can be left in
    // place of the whole test, so an earlier one must show that the outcome was known.
    bool may_have_lost_test(const Candidate& marker, const StandIns& found) {
        if (statement_.tokens[0] == "if")
            return follows_unknown_test(marker);
        return statement_.region != SourceRegion::once_per_call &&
               !function_.instructions_of(instance_).contains(marker.line) &&
               MarkedStatement{.markers = {marker}}.may_precede_test() &&
               (!found || std::ranges::count(*found, marker.position, &Candidate::position) != 0);
    }

private:
    // A test whose outcome GCC knew has values that it knew. One that it merged may have none.
    bool follows_unknown_test(const Candidate& marker) {
        const SourceStatement* choice = test_before(source_, statement_);
        if (choice == nullptr)
            return false;
        const std::vector<RouteStep> steps{{RouteStep::Kind::True, condition_of(*choice)}};
        return std::ranges::any_of(markers_of(function_, instance_, source_, *choice).markers,
                                   [&](const Candidate& test) {
                                       SourceWalk walk(test, names_, effects_);
                                       if (test.position.address == marker.position.address)
                                           walk.take(steps, false);
                                       return walk.lacks_value();
                                   });
    }

    // Nothing unless `first` is seen to be reached from each marker, or never to be.
    StandIns from(const MarkedStatement& marked, const Token& first) {
        const auto route = route_to_statement(source_.syntax(), *marked.start, first);
        if (!route || !marked.is_sure())
            return std::nullopt;
        std::vector<Candidate> all;
        for (const Candidate& marker : marked.markers) {
            if (marked.start == statement_.tokens.data() && !marker.stand_in) {
                all.push_back(marker);
                continue;
            }
            SourceWalk walk(marker, names_, effects_);
            walk.take(route->steps, false);
            if (walk.never_arrives())
                continue;
            if (walk.is_lost())
                return std::nullopt;
            all.push_back(stand_in_candidate(walk, marker.file, statement_.tokens[0].line));
        }
        return all;
    }

    // From the best of the markers up to the statement `last`.
    StandIns from_up_to(const SourceStatement& last, const Token& first) {
        StandIns found;
        any_marked_statement_up_to(function_, instance_, source_, last,
                                   [&](const MarkedStatement& marked) {
                                       found = from(marked, first);
                                       return found.has_value();
                                   });
        return found;
    }

    // From the statement that ends before the label.
    StandIns falling_into(const Token& label) {
        const auto before =
            std::ranges::find(source_.statements(), &label,
                              [](const SourceStatement& one) { return &one.tokens.back() + 1; });
        if (before == source_.statements().end())
            return std::nullopt;
        if (StandIns found = from_up_to(*before, label))
            return found;
        const SourceStep* step = source_.step_of(*before);
        const MarkedStatement own = markers_of(function_, instance_, source_, *before);
        return !is_split(function_, instance_) && own.is_sure() && step != nullptr &&
                       step->next.size() == 1 && step->text.size() == before->tokens.size()
                   ? from({&label, ends_of_statement(own.markers, step->text, statement_, source_)},
                          label)
                   : std::nullopt;
    }

    // A variable of a goto's block may hide the one that the label sees.
    [[nodiscard]] bool has_namesakes() const {
        std::set<std::string_view> names;
        return std::ranges::any_of(function_.variables_of(instance_), [&](Die variable) {
            const std::string_view name = name_of(variable);
            return !name.starts_with('_') && !names.insert(name).second;
        });
    }

    StandIns on_each_way_to_label() {
        const SourceFlow& flow = source_.flow();
        const SourceStep* own = source_.step_of(statement_);
        const SourceStep* label = own;
        while (label != nullptr && label[-1].text.size() == 2 && label[-1].text[1] == ":" &&
               label[-1].text[0] != "default" && label[-1].text.data() + 2 == label->text.data())
            label--;
        if (label == own || has_namesakes())
            return std::nullopt;
        std::vector<Candidate> all;
        bool has_fallen_in = false;
        for (const SourceStep& step : std::span(label, own))
            for (const size_t way : step.previous) {
                const SourceStatement* jump = source_.statement_with(flow[way].text[0]);
                StandIns found;
                if (&flow[way] + 1 == &step && &step != label)
                    continue;
                if (jump != nullptr && jump->tokens[0] == "goto" && jump->tokens.size() == 3)
                    found = from_up_to(*jump, jump->tokens[0]);
                else if (std::ranges::count(flow[way].text, step.text[0]) == 0 &&
                         std::ranges::none_of(flow[way].text, [&](const Token& token) {
                             return source_.hides_jump(token);
                         }))
                    found = std::exchange(has_fallen_in, true) ? std::vector<Candidate>{}
                                                               : falling_into(label->text[0]);
                if (!found)
                    return std::nullopt;
                std::ranges::move(*found, std::back_inserter(all));
            }
        return all;
    }

    const Function& function_;
    size_t instance_;
    const FunctionSource& source_;
    const SourceStatement& statement_;
    KernelNames& names_;
    SourceEffects effects_;
};

// Rather than following the end of a test that began on an earlier line.
bool begins_line(const SourceStatement& statement) {
    const Token* first = statement.tokens.data();
    return first[-1].line != first->line || is_one_of(first[-1].text, {"else", ":"});
}

} // namespace

LineCandidates line_candidates_or_stand_ins(const Function& function, const std::vector<u32>& files,
                                            u64 line, KernelNames& names) {
    LineCandidates all{line_candidates(function, files, line)};
    if (!function.unit.has_markers || !std::ranges::all_of(all.found, &Candidate::has_instance))
        return all;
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
        LineStandIns stand_ins(function, instance, *source, *statement, names);
        if (StandIns found = stand_ins.find(); found && (!own.is_sure() || has_guard(*found))) {
            std::erase_if(all.found, is_own);
            std::ranges::move(*found, std::back_inserter(all.found));
        } else if (own.markers.empty()) {
            all.unseen.push_back(line_without_code(function, instance, files, line));
        } else if (own.is_sure()) {
            for (Candidate& marker : all.found)
                if (is_own(marker) && stand_ins.may_have_lost_test(marker, found))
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
