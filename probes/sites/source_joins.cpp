#include "probes/sites/source_joins.h"

#include "probes/sites/code_effects.h"
#include "probes/sites/joins.h"
#include "probes/sites/marker_graph.h"
#include "probes/sites/open_tests.h"

#include <algorithm>

namespace probec {
namespace {

class SourceJoin {
public:
    using Steps = MarkerGraph::Steps;

    SourceJoin(const Function& function, size_t instance, const MarkerGraph& graph,
               Flow::Index join, const Row& marker, size_t wanted)
        : function_(function), flow_(function.flow()), instance_(instance), graph_(graph),
          join_(join), marker_(marker), wanted_(wanted) {
        for (const Row& row : function.rows_at(marker.address))
            if (const auto step = graph.step_of(row))
                views_.try_emplace(*step, row.view);
    }

    [[nodiscard]] Arrival arrival() const {
        const auto next = step_after_label();
        if (!next || has_entry() || follows_test_without_branch())
            return Arrival::Unknown;
        std::set<Passing> all;
        for (const Flow::Index jump : flow_.predecessors(join_))
            if (jump + 1 != join_ || !flow_.instructions()[jump].falls_through())
                for (const Row* last : last_own_markers(jump))
                    all.insert(last != nullptr ? passing(*last, *next) : Passing::Unknown);
        return all == std::set{Passing::Always}  ? Arrival::AllPaths
               : all == std::set{Passing::Never} ? Arrival::FallThrough
                                                 : Arrival::Unknown;
    }

private:
    enum class Passing : u8 { Always, Never, Unknown };

    [[nodiscard]] bool is_callers(const Row& row) const {
        return row.is_statement && !function_.is_within(row, instance_);
    }
    // Then the jumps may come from another call.
    [[nodiscard]] bool has_entry() const {
        return std::ranges::any_of(function_.rows_at(marker_.address),
                                   [&](const Row& row) { return graph_.is_entry(row); });
    }

    // GCC may have dropped the test and kept the markers of one outcome; see merged_tests.h.
    [[nodiscard]] bool follows_test_without_branch() const {
        const FunctionSource& source = graph_.source();
        const auto decides = [&](const Row& row) {
            const auto step =
                row.position() < marker_.position() ? graph_.step_of(row) : std::nullopt;
            const Tokens test = step ? graph_.step(*step).text : Tokens{};
            return !test.empty() && test[0] == "if" &&
                   source.region_of(test[0]).id !=
                       source.region_of(graph_.step(wanted_).text[0]).id;
        };
        for (Flow::Index at = join_, start = flow_.basic_block_start(join_ - 1); at + 1 > start;
             at--) {
            if (at != join_ && flow_.successors(at).size() > 1)
                break;
            if (std::ranges::any_of(function_.rows_at(flow_.instructions()[at].address), decides))
                return true;
        }
        return false;
    }

    // Null stands for a path that is not in the call.
    [[nodiscard]] std::vector<const Row*> last_own_markers(Flow::Index jump) const {
        std::vector<const Row*> all = last_markers(function_, jump, [&](const Row& row) {
            return is_callers(row) || graph_.source().has_marker(instance_, row);
        });
        for (const Row*& row : all)
            if (is_callers(*row) || row->address == marker_.address)
                row = nullptr;
        return all.empty() ? std::vector<const Row*>{nullptr} : all;
    }

    // One that every path comes to in the joined block, and not before the wanted one.
    [[nodiscard]] std::optional<size_t> step_after_label() const {
        bool has_ended = false;
        for (const Row& row : function_.rows_at(marker_.address))
            has_ended |= row.view > marker_.view && is_callers(row);
        std::optional<size_t> acting;
        for (const Flow::Index at : flow_.rest_of_block(join_)) {
            for (const Row& row : function_.rows_at(flow_.instructions()[at].address)) {
                has_ended |= at != join_ && (is_callers(row) || graph_.is_entry(row));
                if (const auto step =
                        at != join_ && !has_ended ? graph_.step_of(row) : std::nullopt;
                    step && (!views_.contains(*step) || views_.at(*step) >= marker_.view))
                    return step;
            }
            const auto step = calls_or_stores(flow_, at) || chooses(function_, at)
                                  ? graph_.step_of_code(at)
                                  : std::nullopt;
            if (step && views_.contains(*step) && views_.at(*step) >= marker_.view)
                return step;
            if (step)
                acting = step;
            has_ended |= leaves_function(flow_, at);
        }
        return has_ended && !acting ? std::optional(graph_.end()) : std::nullopt;
    }

    [[nodiscard]] Passing passing(const Row& last, size_t next) const {
        const size_t first = graph_.step_of(last).value_or(0);
        Steps barriers{next};
        for (size_t step = 1; step < graph_.end(); step++)
            if (!views_.contains(step) && (graph_.marked().contains(step) || may_act(step)))
                barriers.insert(step);
        const Steps reached = graph_.reached(first, &SourceStep::next, barriers);
        // A statement that has lost all its markers may have been merged with the join's.
        const auto may_be_merged = [&](size_t step) {
            return step != graph_.end() && !graph_.marked().contains(step) && may_act(step);
        };
        if (!reached.contains(next) || views_.contains(first) ||
            std::ranges::any_of(reached, may_be_merged))
            return Passing::Unknown;
        if (!reached.contains(wanted_))
            return Passing::Never;
        barriers.insert(wanted_);
        return next == wanted_ || !graph_.reached(first, &SourceStep::next, barriers).contains(next)
                   ? Passing::Always
                   : Passing::Unknown;
    }

    [[nodiscard]] bool may_act(size_t step) const {
        return !only_sets_locals(graph_.source(), graph_.step(step).text);
    }

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    const MarkerGraph& graph_;
    Flow::Index join_;
    const Row& marker_;
    size_t wanted_;
    std::map<size_t, u64> views_; // the first of each step that has a marker at the join
};

// The copy of the marker's function that has code in the joined block, or just before it.
std::optional<size_t> instance_near(const Function& function, Flow::Index join, const Row& marker) {
    const void* origin =
        function.origin_of_line({function.unit.lines().file_name(marker.file), marker.line});
    std::vector<Flow::Index> near = function.flow().rest_of_block(join);
    std::ranges::copy(function.flow().predecessors(join), std::back_inserter(near));
    for (const Flow::Index at : near)
        for (const InstancePlace& place : function.places_of(at))
            if (function.instances[place.instance].origin == origin)
                return place.instance;
    return std::nullopt;
}

Arrival find_arrival(const Function& function, Flow::Index join, const Row& marker) {
    const auto instance = instance_near(function, join, marker);
    const MarkerGraph* graph = instance ? MarkerGraph::of(function, *instance) : nullptr;
    const auto step = graph != nullptr ? graph->step_of(marker) : std::nullopt;
    // A loop's head has a marker for each of its clauses, and a macro for each of its statements.
    const auto is_earlier_of_step = [&](const Row& row) {
        return row.view < marker.view && graph->step_of(row) == step;
    };
    if (!instance || !step || graph->step(*step).is_loop_head ||
        text_place(graph->step(*step).text[0]) != text_place(marker) ||
        std::ranges::any_of(function.rows_at(marker.address), is_earlier_of_step))
        return Arrival::Unknown;
    return SourceJoin(function, *instance, *graph, join, marker, *step).arrival();
}

} // namespace

Arrival arrival_by_source(const Function& function, Flow::Index join, const Row& marker) {
    const auto [known, is_new] =
        KnownCandidates::of(function).arrivals_by_source.try_emplace(marker.position());
    if (is_new)
        known->second = find_arrival(function, join, marker);
    return known->second;
}

} // namespace probec
