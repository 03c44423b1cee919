#include "probes/code/frequencies.h"

#include <algorithm>
#include <random>

namespace probec {
namespace {

bool is_in_loop(const Flow& flow, Flow::Index at, Flow::Index header, Flow::Index latch) {
    bool is_inside = at == header || at == latch;
    if (!is_inside && latch != header)
        flow.walk_back(latch, [&](Flow::Index before) {
            is_inside |= before == at;
            return !is_inside && before != header;
        });
    return is_inside;
}

} // namespace

bool leaves_function(const Flow& flow, Flow::Index at) {
    const Instruction& own = flow.instructions()[at];
    return own.kind == Instruction::Kind::Return ||
           (own.kind == Instruction::Kind::IndirectJump && !flow.is_switch(at)) ||
           flow.jumps_out(at);
}

Frequencies::Frequencies(const Flow& flow) : flow_(flow), counts_(flow.instructions().size()) {
    std::vector<Flow::Index> last_first;
    for (Flow::Index at = 0; at < counts_.size(); at++)
        if (flow.is_reachable(at))
            last_first.push_back(at);
    std::ranges::sort(last_first, std::greater(), [&](Flow::Index at) { return flow.rank(at); });

    // An instruction's edge in the tree is from a predecessor that comes before it.
    std::mt19937_64 arbitrary(counts_.size());
    std::vector<u64> by_other_edges(counts_.size());
    std::vector<std::optional<Flow::Index>> parents(counts_.size());
    for (const Flow::Index at : last_first) {
        counts_[at] += leaves_function(flow, at) ? arbitrary() : 0;
        for (const Flow::Index from : flow.predecessors(at))
            if (!parents[at] && flow.rank(from) < flow.rank(at)) {
                parents[at] = from;
            } else {
                const u64 count = arbitrary();
                counts_[from] += count;
                by_other_edges[at] += count;
                into_joins_[{from, at}] += count;
            }
    }
    for (const Flow::Index at : last_first)
        if (const auto parent = parents[at]) {
            counts_[*parent] += counts_[at] - by_other_edges[at];
            if (by_other_edges[at] != 0)
                into_joins_[{*parent, at}] += counts_[at] - by_other_edges[at];
        }
}

u64 Frequencies::count(Flow::Index from, Flow::Index to) const {
    const auto edge = into_joins_.find({from, to});
    return edge != into_joins_.end() ? edge->second : counts_[to];
}

u32 loop_depth(const Flow& flow, Flow::Index at) {
    u32 depth = 0;
    for (Flow::Index header = at;; header = flow.dominator_of(header)) {
        depth += std::ranges::any_of(flow.predecessors(header), [&](Flow::Index latch) {
            return flow.dominates(header, latch) && is_in_loop(flow, at, header, latch);
        });
        if (flow.dominator_of(header) == header)
            return depth;
    }
}

} // namespace probec
