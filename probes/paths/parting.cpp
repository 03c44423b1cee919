#include "probes/paths/parting.h"

#include <algorithm>

namespace probec {
namespace {

// A choice: after how many calls, its instruction's rank, and the instruction.
using Fork = std::tuple<u32, Flow::Index, Flow::Index>;

// One call, with the paths that it can have taken.
class Course {
public:
    Course(PathFinder& finder, const TracedCall& traced, const MachineState& before,
           std::optional<u32> pointer, const Fact& result)
        : call(traced), graph(finder.paths(traced, before, pointer)) {
        for (const PathGraph::Ending& ending : graph.endings)
            if (const Fact& own = ending.result;
                extend_bits(own.bits ^ result.bits, std::min({own.width, result.width, u8{32}}),
                            false) == 0)
                ends.push_back(ending.node);
        std::ignore = graph.leading_to(ends, [&](const PathNode::Edge& edge) {
            if (graph.nodes[edge.from].is_choice)
                ways[fork_of(edge.from)].emplace(edge.way, edge.from);
            return false;
        });
    }

    [[nodiscard]] Fork fork_of(size_t node) const {
        const PathNode& own = graph.nodes[node];
        return {own.calls_before, graph.code->flow.rank(own.last), own.last};
    }

    [[nodiscard]] bool always_passes(const Fork& fork) const {
        return !graph.leading_to(
            ends, [&](const PathNode::Edge& edge) { return fork_of(edge.from) == fork; })[0];
    }

    // The state before the call at `at`.
    [[nodiscard]] MachineState before(Flow::Index at) const {
        const std::vector<bool> leads = graph.leading_to(ends);
        std::optional<MachineState> common;
        for (size_t node = 0; node < leads.size(); node++)
            if (const MachineState& state = graph.nodes[node].state;
                leads[node] && graph.nodes[node].last == at)
                for (size_t i = 0; i < state.registers.size(); i++)
                    if (Fact& kept = (common ? *common : common.emplace(state)).registers[i];
                        kept != state.registers[i])
                        kept = {};
        return common.value_or(MachineState{});
    }

    const TracedCall& call;
    const PathGraph& graph;
    std::vector<size_t> ends;
    std::map<Fork, std::map<size_t, size_t>> ways; // each with a node that takes it
};

class Comparer {
public:
    Comparer(const CauseSearch& own, const CauseSearch& other, u64 value)
        : own_(own.codes, own.tree, own.probed, value),
          other_(other.codes, other.tree, other.probed, value) {}

    Cause compare(const Course& own, const Course& other) {
        Link link{.call = &own.call, .kind = Link::Kind::Made, .arguments = own.graph.arguments};
        for (const auto& [fork, ways] : own.ways) {
            const auto theirs = other.ways.find(fork);
            if (ways.size() != 1 || theirs == other.ways.end() ||
                theirs->second.contains(ways.begin()->first))
                continue;
            const size_t node = ways.begin()->second;
            link.test = test_at(own.graph, node);
            link.address = link.test->address;
            link.is_doubtful = !own.always_passes(fork) || !other.always_passes(fork);
            const Fact& tested = own.graph.nodes[node].state.left;
            Cause cause = beneath(own, tested, other,
                                  other.graph.nodes[theirs->second.begin()->second].state.left);
            link.tested_call = cause.empty() ? 0 : own.graph.code->instruction(tested.at).address;
            cause.insert(cause.begin(), link);
            return cause;
        }
        // The two went the same way here, so they differ in a result that they pass on.
        for (const PathGraph::Ending& ours : own.graph.endings)
            for (const PathGraph::Ending& theirs : other.graph.endings)
                if (Cause cause = std::ranges::count(own.ends, ours.node) != 0 &&
                                          std::ranges::count(other.ends, theirs.node) != 0
                                      ? beneath(own, ours.result, other, theirs.result)
                                      : Cause{};
                    !cause.empty()) {
                    link.kind = Link::Kind::Passed;
                    link.address = own.graph.code->instruction(ours.result.at).address;
                    cause.insert(cause.begin(), link);
                    return cause;
                }
        return {};
    }

    Course start(const CauseSearch& search, bool is_own) {
        const auto [before, pointer] = state_before(search);
        const TracedCall& root = search.tree.calls[0];
        return {is_own ? own_ : other_,
                root,
                before,
                pointer,
                {.bits = root.result.value_or(0), .width = 32}};
    }

private:
    Cause beneath(const Course& own, const Fact& ours, const Course& other, const Fact& theirs) {
        if (ours.source != Fact::Source::Result || theirs.source != Fact::Source::Result ||
            ours.at != theirs.at || ours.call == 0 || theirs.call == 0 ||
            (ours.width != 0 && ours.width == theirs.width && ours.bits == theirs.bits))
            return {};
        const TracedCall& our_callee = *own.call.calls[ours.call - 1];
        const TracedCall& their_callee = *other.call.calls[theirs.call - 1];
        if (our_callee.function != their_callee.function)
            return {};
        const Operation& call = own.graph.code->operations[ours.at];
        return compare(
            {own_, our_callee, passed_to(our_callee, call, own.before(ours.at)), {}, ours},
            {other_,
             their_callee,
             passed_to(their_callee, call, other.before(ours.at)),
             {},
             theirs});
    }

    PathFinder own_;
    PathFinder other_;
};

} // namespace

Cause parting_of(const CauseSearch& own, const CauseSearch& other) {
    Comparer comparer(own, other, extend_bits(own.tree.calls[0].result.value_or(0), 32, true));
    return comparer.compare(comparer.start(own, true), comparer.start(other, false));
}

} // namespace probec
