#include "probes/sites/bypassed_statements.h"

#include "probes/sites/marker_graph.h"

#include <algorithm>

namespace probec {
namespace {

class BypassSearch {
public:
    using Steps = MarkerGraph::Steps;

    BypassSearch(const MarkerGraph& graph, size_t wanted, const std::set<Flow::Index>& stops)
        : graph_(graph), wanted_(wanted), stops_{wanted, stops}, marked_(graph.marked()) {
        marked_.insert(wanted);
    }

    [[nodiscard]] std::optional<u64> find(const SourceStatement& statement) const {
        Steps earlier = graph_.reached(wanted_, &SourceStep::previous, marked_);
        if (!graph_.cannot_vanish(wanted_))
            earlier.merge(graph_.reached_until(wanted_, &SourceStep::previous, [&](size_t step) {
                return graph_.cannot_vanish(step);
            }));
        // A loop's line is reached once for all its turns.
        if (graph_.step(wanted_).is_loop_head)
            std::erase_if(earlier,
                          [&](size_t step) { return statement.holds(graph_.step(step).text[0]); });
        for (const MarkerGraph::Marker& marker : graph_.markers())
            if (earlier.contains(marker.step) && graph_.is_surely_passed(marker) &&
                goes_past_wanted(marker))
                return marker.row->address;
        return std::nullopt;
    }

private:
    [[nodiscard]] bool goes_past_wanted(const MarkerGraph::Marker& marker) const {
        const size_t own = marker.step;
        const Steps expected = graph_.next_of(own, marked_);
        const MarkerGraph::Sequel sequel = graph_.sequel_of(marker, expected, stops_);
        Steps lost;
        std::ranges::set_difference(expected, sequel.expected, std::inserter(lost, lost.end()));
        const bool may_vanish = !graph_.cannot_vanish(wanted_);
        // The other way of a test may go through code that it shares with later statements.
        if (!may_vanish && sequel.expected.contains(wanted_) && !lost.empty())
            return false;
        lost.erase(graph_.end());
        // Where the code also comes to the wanted step, one to which it never comes is the cause.
        const auto is_past = [&](size_t surprise, size_t step) {
            return graph_.reached(step, &SourceStep::next, {}).contains(surprise);
        };
        const auto is_past_wanted = [&](size_t surprise) {
            const auto is_cause = [&](size_t step) {
                return step != wanted_ && is_past(surprise, step) &&
                       (!may_vanish || !graph_.cannot_vanish(step));
            };
            return is_past(surprise, wanted_) &&
                   ((may_vanish && lost.contains(wanted_)) || std::ranges::none_of(lost, is_cause));
        };
        for (const size_t step : sequel.surprises)
            if (expected.contains(wanted_)
                    ? is_past_wanted(step)
                    : is_on_shortest_way(own, lost.empty() ? expected : lost, {step}))
                return true;
        // A test that is made can go both ways, if not from a later marker of a macro in it.
        const Token& start = graph_.step(own).text[0];
        return sequel.decides && start == "if" && text_place(*marker.row) == text_place(start) &&
               !sequel.expected.contains(wanted_) &&
               (expected.contains(wanted_) || sequel.surprises.empty()) &&
               std::ranges::any_of(graph_.step(own).next, [&](size_t outcome) {
                   const Steps first = marked_.contains(outcome) ? Steps{outcome}
                                                                 : graph_.next_of(outcome, marked_);
                   return first.size() == 1 && lost.contains(*first.begin()) &&
                          is_on_shortest_way(own, first, sequel.expected);
               });
    }

    // Of the ways from `first` to `last` that could vanish, those with the fewest markers to lose.
    [[nodiscard]] bool is_on_shortest_way(size_t own, const Steps& first, const Steps& last) const {
        std::map<size_t, bool> level; // whether a way to the step has passed the wanted one
        for (const size_t step : first)
            level[step] = false;
        const auto arrives = [&](const auto& one) { return last.contains(one.first); };
        for (Steps seen = first; !level.empty();) {
            std::map<size_t, bool> next;
            for (const auto& [step, has_passed] : level)
                if (step != graph_.end() && step != own && !graph_.cannot_vanish(step))
                    for (const size_t after : graph_.next_of(step, marked_))
                        if (!seen.contains(after) || last.contains(after))
                            next[after] |= has_passed || step == wanted_;
            if (std::ranges::any_of(next, arrives))
                return std::ranges::any_of(
                    next, [&](const auto& one) { return arrives(one) && one.second; });
            for (const auto& one : next)
                seen.insert(one.first);
            level = std::move(next);
        }
        return false;
    }

    const MarkerGraph& graph_;
    size_t wanted_;
    MarkerGraph::Stops stops_;
    Steps marked_;
};

} // namespace

std::optional<u64> path_past_statement(const Function& function, size_t instance,
                                       const SourceStatement& statement,
                                       const std::set<Flow::Index>& stops) {
    const MarkerGraph* graph = MarkerGraph::of(function, instance);
    const auto step = graph != nullptr ? graph->step_of(statement) : std::nullopt;
    return step ? BypassSearch(*graph, *step, stops).find(statement) : std::nullopt;
}

} // namespace probec
