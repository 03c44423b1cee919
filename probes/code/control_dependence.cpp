#include "probes/code/control_dependence.h"

#include "probes/code/frequencies.h"

namespace probec {
namespace {

std::vector<std::vector<size_t>> successors_in(const Flow& flow) {
    std::vector<std::vector<size_t>> all(flow.instructions().size());
    for (Flow::Index at = 0; at < all.size(); at++) {
        if (!flow.is_reachable(at))
            continue;
        const std::vector<Flow::Index> own = flow.successors(at);
        all[at].assign(own.begin(), own.end());
        if (leaves_function(flow, at))
            all[at].push_back(all.size());
    }
    return all;
}

} // namespace

ControlDependence::ControlDependence(const std::vector<std::vector<size_t>>& successors,
                                     size_t start)
    : predecessors_(successors.size() + 1), start_(start) {
    for (size_t from = 0; from < successors.size(); from++)
        for (const size_t to : successors[from])
            predecessors_[to].push_back(from);
    can_end_ = ending_without(std::nullopt);
}

ControlDependence::ControlDependence(const Flow& flow, Flow::Index entry)
    : ControlDependence(successors_in(flow), entry) {}

std::vector<bool> ControlDependence::ending_without(std::optional<size_t> barrier) const {
    std::vector<bool> ends(predecessors_.size());
    for (std::vector pending{ends.size() - 1}; !pending.empty();) {
        const size_t node = pending.back();
        pending.pop_back();
        if (node == barrier || ends[node])
            continue;
        ends[node] = true;
        pending.insert(pending.end(), predecessors_[node].begin(), predecessors_[node].end());
    }
    return ends;
}

ControlDependence::Controllers ControlDependence::of(size_t node) const {
    if (!can_end_[node])
        return {};
    const std::vector<bool> avoids = ending_without(node);
    Controllers found{.has_start = can_end_[start_] && !avoids[start_]};
    bool leads_back = false;
    for (size_t one = 0; one < avoids.size(); one++)
        for (const size_t before : can_end_[one] && !avoids[one] ? std::span(predecessors_[one])
                                                                 : std::span<const size_t>{}) {
            if (avoids[before])
                found.tests.insert(before);
            leads_back |= before == node;
        }
    if (leads_back)
        found.tests.insert(node);
    return found;
}

} // namespace probec
