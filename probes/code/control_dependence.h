// Which tests decide whether a node of a control-flow graph runs. Such a test has an edge from
// which every path to the graph's end passes the node, and another from which one does not.
#pragma once

#include "probes/code/flow.h"

namespace probec {

class ControlDependence {
public:
    struct Controllers {
        std::set<size_t> tests;
        bool has_start = false; // every path from the graph's start passes the node
    };

    // The successors of each node. The number of nodes stands for the graph's end.
    ControlDependence(const std::vector<std::vector<size_t>>& successors, size_t start);
    ControlDependence(const Flow& flow, Flow::Index entry);

    // Paths that never end do not count, so a node that is only on those has no controller.
    [[nodiscard]] Controllers of(size_t node) const;
    // Whether every path from `start` to the end passes the node.
    [[nodiscard]] bool always_follows(size_t start, size_t node) const {
        return !ending_without(node)[start];
    }

private:
    [[nodiscard]] std::vector<bool> ending_without(std::optional<size_t> barrier) const;

    std::vector<std::vector<size_t>> predecessors_; // with those of the end
    size_t start_;
    std::vector<bool> can_end_;
};

} // namespace probec
