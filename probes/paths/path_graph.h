// Finds the paths that one call can have taken through its function.
//
// A path must make the traced calls, in order, and no other call that would have been traced. It
// must also agree with what is known of the arguments and results. Paths that reach an instruction
// in the same state share a node, so their number does not matter.
#pragma once

#include "probes/paths/call_tree.h"
#include "probes/paths/machine.h"

namespace probec {

struct PathNode {
    struct Edge {
        size_t from = 0;
        size_t way = 0; // which of the choices at the end of that node
    };

    Flow::Index first = 0;
    Flow::Index last = 0;
    u32 calls_before = 0;
    std::vector<Edge> edges; // that lead here
    MachineState state;      // before the last instruction
    RegisterFacts compared;  // the registers before the last comparison, if it is in this node
    bool is_choice = false;  // the last instruction has several ways on
    const TracedCall* hit = nullptr; // of a probe on the last instruction
};

struct PathGraph {
    struct Ending {
        size_t node = 0;
        Fact result;
        Fact stored; // in `callers_object`
    };

    const MachineCode* code = nullptr;
    RegisterFacts arguments;    // the registers on entry
    std::deque<PathNode> nodes; // the entry is first
    std::vector<Ending> endings;
    bool is_whole = true; // or there were too many states, and some paths are missing

    // The nodes from which one of `ends` can be reached without the edges `is_cut`.
    [[nodiscard]] std::vector<bool>
    leading_to(const std::vector<size_t>& ends,
               const std::function<bool(const PathNode::Edge&)>& is_cut = {}) const;
};

// The `state` before a call, as far as it holds for the callee. An untraced function may have come
// between, and jumped to it with other arguments.
const MachineState& passed_to(const TracedCall& callee, const Operation& call,
                              const MachineState& state);

class PathFinder {
public:
    // `probed` are the instructions whose every run is among the traced steps.
    PathFinder(MachineCodes& codes, const CallTree& tree, std::vector<LinkedAddress> probed,
               u64 error)
        : codes_(codes), tree_(tree), probed_(std::move(probed)), error_(error) {}

    // `before` is the caller's state, of which only the arguments' known bits are used. The
    // register `pointer` is made to point at `callers_object`. The graph has no code if none is at
    // hand.
    const PathGraph& paths(const TracedCall& call, const MachineState& before,
                           std::optional<u32> pointer = {});
    // Whether each path from a way of the node's choice returns `value`, whatever it reads.
    // With `is_stored`, whether each leaves it in `callers_object`.
    [[nodiscard]] bool always_returns(const PathGraph& graph, size_t node, size_t way,
                                      const Fact& value, bool is_stored) const;
    [[nodiscard]] static size_t ways_at(const MachineCode& code, Flow::Index at);
    [[nodiscard]] u64 error() const { return error_; }

private:
    class Search;

    MachineCodes& codes_;
    const CallTree& tree_;
    std::vector<LinkedAddress> probed_;
    u64 error_;
    std::map<std::pair<const TracedCall*, MachineState>, PathGraph> graphs_;
    size_t nodes_ = 0; // in all graphs
};

} // namespace probec
