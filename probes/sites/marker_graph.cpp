#include "probes/sites/marker_graph.h"

#include "probes/sites/code_effects.h"
#include "probes/sites/joins.h"
#include "probes/sites/open_tests.h"
#include "probes/sites/split_functions.h"

#include <algorithm>
#include <ranges>

namespace probec {

const MarkerGraph* MarkerGraph::of(const Function& function, size_t instance) {
    const auto [known, is_new] = KnownCandidates::of(function).graphs.try_emplace(instance);
    if (const auto source = is_new ? FunctionSource::of(function, instance) : std::nullopt;
        source && !is_split(function, instance))
        known->second = std::make_shared<const MarkerGraph>(function, instance, *source);
    return known->second.get();
}

MarkerGraph::MarkerGraph(const Function& function, size_t instance, const FunctionSource& source)
    : function_(function), flow_(function.flow()), instance_(instance), source_(source),
      steps_(source.flow()) {
    for (const Row& row : function.rows())
        if (const auto own = step_of(row)) {
            markers_.push_back({&row, *own});
            marked_.insert(*own);
        }
    // An instruction may only have inherited its line.
    const auto may_store = [&](size_t step) {
        return std::ranges::any_of(steps_[step].text, [&](const Token& token) {
            return is_assignment(token) || is_call(source, token) || source.may_be_macro(token);
        });
    };
    for (const auto& [line, at] : function.instructions_of(instance))
        if (calls_or_stores(flow_, at))
            if (const auto own = step_of_code(at); own && may_store(*own)) {
                acting_.insert(*own);
                actions_.emplace(*own, at);
            }
}

bool MarkerGraph::cannot_vanish(size_t step) const {
    const auto [first, end] = actions_.equal_range(step);
    return std::any_of(first, end,
                       [&](const auto& own) { return !has_condition(own.second, step); });
}

// Whether the source shows that the step may run without the instruction.
bool MarkerGraph::has_condition(Flow::Index at, size_t step) const {
    bool is_inside = false;
    for (const InstancePlace& place : function_.places_of(at) | std::views::reverse) {
        is_inside |= place.instance == instance_;
        const auto source =
            is_inside ? FunctionSource::of(function_, place.instance) : std::nullopt;
        const Token* token = source ? source->token_at(place.source) : nullptr;
        if (token != nullptr && (place.instance == instance_
                                     ? std::any_of(steps_[step].text.data(), token, is_conditional)
                                     : source->region_of(*token).id != SourceRegion::once_per_call))
            return true;
    }
    return false;
}

std::optional<size_t> MarkerGraph::step_of(const SourceStatement& statement) const {
    const SourceStep* own = source_.step_of(statement);
    return own != nullptr ? std::optional(static_cast<size_t>(own - steps_.data())) : std::nullopt;
}

std::optional<size_t> MarkerGraph::step_at(const LineAndColumn& place) const {
    const auto after =
        std::ranges::upper_bound(steps_, text_place(place), {},
                                 [](const SourceStep& one) { return text_place(one.text[0]); });
    return after - steps_.begin() > 1 && text_place(place) <= text_place(after[-1].text.back())
               ? std::optional(static_cast<size_t>(after - steps_.begin()) - 1)
               : std::nullopt;
}

std::optional<size_t> MarkerGraph::step_of(const Row& row) const {
    return source_.has_marker(instance_, row) ? step_at(function_.unit.source_of(row))
                                              : std::nullopt;
}

std::optional<size_t> MarkerGraph::step_with(const Token& token) const {
    return step_at({.line = token.line, .column = token.column});
}

std::vector<std::vector<size_t>> MarkerGraph::successors() const {
    std::vector<std::vector<size_t>> all;
    for (const SourceStep& step : steps_) {
        all.push_back(step.next);
        if (may_end_function(step))
            all.back().push_back(end());
    }
    return all;
}

std::optional<size_t> MarkerGraph::step_of_code(Flow::Index at) const {
    const InstancePlace* place = function_.place_in(instance_, at);
    return place != nullptr ? step_at(place->source) : std::nullopt;
}

bool MarkerGraph::is_surely_passed(const Marker& marker) const {
    const auto is_sure_candidate = [&](const Candidate& one) {
        return one.instance == instance_ && !one.doubt && one.position == marker.row->position();
    };
    const auto at = flow_.index_of(marker.row->address);
    return at &&
           (step_of_code(*at) == marker.step ||
            std::ranges::any_of(
                unchecked_statements(function_, files_of(function_, instance_), marker.row->line),
                is_sure_candidate));
}

MarkerGraph::Steps MarkerGraph::reached(size_t from, Edges edges, const Steps& barriers) const {
    return reached_until(from, edges, [&](size_t step) { return barriers.contains(step); });
}

MarkerGraph::Steps MarkerGraph::reached_until(size_t from, Edges edges,
                                              const std::function<bool(size_t)>& is_barrier) const {
    Steps found;
    for (std::vector pending{from}; !pending.empty();) {
        const SourceStep& own = steps_[pending.back()];
        pending.pop_back();
        if (edges == &SourceStep::next && !found.contains(end()) && may_end_function(own))
            found.insert(end());
        for (const size_t other : own.*edges)
            if (found.insert(other).second && !is_barrier(other))
                pending.push_back(other);
    }
    return found;
}

MarkerGraph::Steps MarkerGraph::next_of(size_t step, const Steps& marked) const {
    Steps next = reached(step, &SourceStep::next, marked);
    std::erase_if(next, [&](size_t one) { return one != end() && !marked.contains(one); });
    return next;
}

// The flow has no edges to the end, so a test has one less than it should if it leads there.
bool MarkerGraph::may_end_function(const SourceStep& step) const {
    const bool is_test = step.is_loop_head || is_one_of(step.text[0].text, {"if", "switch"});
    const auto is_case = [&](size_t next) { return steps_[next].text[0] == "case"; };
    return step.next.size() < (is_test ? 2U : 1U) ||
           (step.text[0] == "switch" && std::ranges::all_of(step.next, is_case)) ||
           std::ranges::any_of(
               step.text,
               [&](const Token& token) {
                   return source_.hides_jump(token) || token.text.starts_with("return");
               });
}

// Whether the marker is of the third clause of a for loop.
bool MarkerGraph::ends_turn(const Row& marker, size_t step) const {
    const Tokens head = steps_[step].text;
    const auto ends_earlier_clause = [&](const Token& token) {
        return token == ";" && text_place(token) < text_place(marker);
    };
    return head[0] == "for" && std::ranges::count_if(head, ends_earlier_clause) == 2;
}

MarkerGraph::Steps MarkerGraph::met_at(Flow::Index at, u64 first_view, size_t own,
                                       const Steps& expected, const Stops& stops) const {
    std::optional<size_t> first;
    Steps met;
    bool has_own_code = false;
    for (const Row& row : function_.rows_at(flow_.instructions()[at].address)) {
        if (!row.is_statement || row.view < first_view || follows_own_trap(function_, row))
            continue;
        const auto step = function_.is_within(row, instance_) ? step_of(row) : end();
        if (!step ||
            (step == stops.step && flow_.is_join(at) && stops.instructions.contains(at - 1)))
            continue;
        if (step != own && expected.contains(*step))
            met.insert(*step);
        has_own_code |=
            step != own && step == step_of_code(at) && (!first || calls_or_stores(flow_, at));
        if (!first && (step != own || ends_turn(row, own)))
            first = step;
    }
    if (stops.instructions.contains(at))
        met.insert(stops.step);
    if (!met.empty())
        return met;
    // The markers at a join may be those of another path.
    if (first && (first_view != 0 || !flow_.is_join(at) || has_own_code))
        return {*first};
    return leaves_function(flow_, at) ? Steps{end()} : Steps{};
}

MarkerGraph::Sequel MarkerGraph::sequel_of(const Marker& marker, const Steps& expected,
                                           const Stops& stops) const {
    const size_t own = marker.step;
    Sequel found;
    const auto goes_past = [&](Flow::Index at, u64 first_view) {
        const Steps met = met_at(at, first_view, own, expected, stops);
        for (const size_t step : met) {
            const bool is_stop = step == stops.step && stops.instructions.contains(at);
            (is_stop || expected.contains(step) ? found.expected : found.surprises).insert(step);
            found.places.insert(flow_.instructions()[at].address);
        }
        found.decides |= met.empty() && step_of_code(at) == own && chooses(function_, at);
        return met.empty();
    };
    const Flow::Index from = flow_.index_of(marker.row->address).value_or(0);
    if (goes_past(from, marker.row->view + 1))
        flow_.walk_on(from, [&](Flow::Index at) {
            // A macro's loop may skip its body.
            if (at == from && steps_[own].is_loop_head && !expected.contains(own) &&
                is_one_of(steps_[own].text[0].text, {"for", "while", "do"}))
                found.surprises.insert(own);
            return at != from && goes_past(at, 0);
        });
    return found;
}

} // namespace probec
