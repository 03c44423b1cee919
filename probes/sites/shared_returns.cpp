#include "probes/sites/shared_returns.h"

#include "probes/sites/marker_graph.h"

#include <algorithm>

namespace probec {

std::set<u64> shared_markers_of_return(const Function& function, size_t instance,
                                       const SourceStatement& statement) {
    const MarkerGraph* graph =
        statement.tokens[0] == "return" ? MarkerGraph::of(function, instance) : nullptr;
    const auto own = graph != nullptr ? graph->step_of(statement) : std::nullopt;
    std::set<u64> shared;
    if (!own)
        return shared;
    const auto is_unmarked_return = [&](size_t step) {
        return step != graph->end() && graph->step(step).text[0] == "return" &&
               !graph->marked().contains(step);
    };
    for (const MarkerGraph::Marker& test : graph->markers()) {
        if (!is_one_of(graph->step(test.step).text[0].text, {"if", "switch"}) ||
            std::ranges::none_of(graph->reached(test.step, &SourceStep::next, graph->marked()),
                                 is_unmarked_return) ||
            !graph->is_surely_passed(test))
            continue;
        const MarkerGraph::Sequel sequel =
            graph->sequel_of(test, graph->next_of(test.step, graph->marked()), {});
        if (!sequel.decides || sequel.expected.contains(graph->end()))
            continue;
        for (const MarkerGraph::Marker& marker : graph->markers())
            if (marker.step == own && sequel.places.contains(marker.row->address))
                shared.insert(marker.row->address);
    }
    return shared;
}

} // namespace probec
