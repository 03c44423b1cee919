#include "probes/sites/marker_counts.h"

#include <algorithm>

namespace probec {

// Of one call or line. Each doubles the ways that are tried.
constexpr size_t most_joins = 8;

Flow::Index index_of(const Candidate& marker) {
    return marker.function->flow().index_of(marker.position.address).value_or(0);
}

std::set<Flow::Index> indices_of(const Markers& markers) {
    std::set<Flow::Index> indices;
    std::ranges::transform(markers, std::inserter(indices, indices.end()), index_of);
    return indices;
}

bool are_sure(const Markers& markers) {
    return std::ranges::none_of(markers, [](const Candidate& one) { return bool(one.doubt); });
}

bool is_at_loop_header(const Candidate& marker) {
    const Flow& flow = marker.function->flow();
    const auto at = flow.index_of(marker.position.address);
    return at && std::ranges::any_of(flow.predecessors(*at), [&](Flow::Index latch) {
               return flow.rank(latch) >= flow.rank(*at);
           });
}

std::optional<u64> total_count(const Markers& markers) {
    u64 total = 0;
    for (const Candidate& marker : markers) {
        const Frequencies& frequencies = marker.function->frequencies();
        u64 count = marker.only_from.empty() ? frequencies.count(index_of(marker)) : 0;
        for (const Flow::Index from : marker.only_from)
            count += frequencies.count(from, index_of(marker));
        if (count == 0)
            return std::nullopt;
        total += count;
    }
    return total;
}

std::optional<Markers> matched_to(const Markers& witness, const Markers& markers) {
    const auto wanted = are_sure(witness) ? total_count(witness) : std::nullopt;
    const auto open = static_cast<size_t>(
        std::ranges::count_if(markers, [](const Candidate& one) { return bool(one.doubt); }));
    // Copies that were specialised for a constant and merged again keep that of one.
    const auto holds_for_all_paths = [&](const Candidate& marker) {
        return marker.arrival == Arrival::Unknown ||
               ((marker.arrival == Arrival::InMergedCode || marker.arrival == Arrival::Misplaced) &&
                markers.size() == 1);
    };
    std::optional<Markers> found;
    for (u32 choice = 0; wanted && open <= most_joins && choice < 1U << open; choice++) {
        Markers tried = markers;
        u32 left = choice;
        bool is_possible = true;
        for (Candidate& marker : tried) {
            if (!marker.doubt)
                continue;
            const bool falls_through = (std::exchange(left, left >> 1) & 1) != 0;
            is_possible &= std::exchange(marker.doubt, {}) == Reason::SharedAddress &&
                           (falls_through ? marker.function->flow().is_join(index_of(marker)) &&
                                                marker.position.address != marker.function->entry()
                                          : holds_for_all_paths(marker));
            if (falls_through)
                marker.only_from = {index_of(marker) - 1};
        }
        if (!is_possible || total_count(tried) != wanted)
            continue;
        if (found)
            return std::nullopt;
        found = std::move(tried);
    }
    return found;
}

std::optional<u64> path_around(const Markers& witness, const Markers& markers) {
    const Flow& flow = witness[0].function->flow();
    const std::set<Flow::Index> stops = indices_of(markers);
    // A loop that begins at a marker's address need not pass it again.
    std::set<Flow::Index> starts;
    for (const Candidate& marker : witness)
        if (marker.only_from.empty())
            starts.insert(index_of(marker));
        else
            starts.insert(marker.only_from.begin(), marker.only_from.end());
    for (const Flow::Index start : indices_of(witness)) {
        bool escapes = false;
        if (!stops.contains(start))
            flow.walk_on(start, [&](Flow::Index at) {
                escapes |=
                    !stops.contains(at) && (starts.contains(at) || leaves_function(flow, at));
                return !escapes && !stops.contains(at);
            });
        if (escapes)
            return flow.instructions()[start].address;
    }
    return std::nullopt;
}

} // namespace probec
