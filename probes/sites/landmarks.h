// The places in one instance's code at which it is known where the source has got to.
//
// They are the sure markers, the tests of loops, the calls and stores, and the function's end.
#pragma once

#include "probes/sites/marker_graph.h"
#include "probes/sites/stand_ins.h"

namespace probec {

class Landmarks {
public:
    using Steps = MarkerGraph::Steps;

    Landmarks(const Function& function, size_t instance, const MarkerGraph& graph)
        : function_(function), flow_(function.flow()), instance_(instance), graph_(graph) {}

    // The sure markers of a step, or the branches of a loop's test. Step 0 has the entries.
    const std::vector<Candidate>& of(size_t step) { return known(step).places; }
    // Whether each execution of the step passes one of those, as far as the checks can tell.
    bool is_complete(size_t step) { return known(step).is_complete; }

    // By a call or a store that has no condition.
    [[nodiscard]] bool always_acts(size_t step) const;

    // The step whose landmark an edge comes to at `to`, if any does.
    std::optional<size_t> on_edge(Flow::Index from, Flow::Index to, size_t current);
    // The same for one that follows a marker at its own address.
    std::optional<size_t> after(const Candidate& marker, size_t current);

    // The steps that the source can come to, up to the first on each path that cannot be passed
    // without a landmark, or is one of `ends`.
    Steps reached(size_t from, MarkerGraph::Edges edges, const Steps& ends = {});

private:
    struct Known {
        std::vector<Candidate> places;
        bool is_complete = false;
    };

    const Known& known(size_t step);
    [[nodiscard]] Known loop_tests(size_t step) const;
    std::optional<size_t> by_marker(std::optional<Flow::Index> from, Position first);
    std::optional<size_t> by_code(Flow::Index at, size_t current);

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    const MarkerGraph& graph_;
    std::map<size_t, Known> known_;
};

} // namespace probec
