#include "loader/session/timeline.h"

#include <algorithm>
#include <utility>

namespace probec {

void Timeline::add(const probec_record& header, Bytes rest) {
    held_.push_back({header, bytes_.size(), rest.size()});
    bytes_.insert(bytes_.end(), rest.begin(), rest.end());
}

void Timeline::release(u64 time, const Receiver& receive) {
    const auto time_of = [](const Held& one) { return one.header.time; };
    if (!std::ranges::is_sorted(held_, {}, time_of))
        std::ranges::stable_sort(held_, {}, time_of);
    const auto later = std::ranges::lower_bound(held_, time, {}, time_of);
    for (const Held& one : std::span(held_.begin(), later))
        receive(one.header, Bytes(bytes_).subspan(one.at, one.size));
    held_.erase(held_.begin(), later);
    std::vector<u8> kept;
    for (Held& one : held_) {
        const Bytes record = Bytes(bytes_).subspan(std::exchange(one.at, kept.size()), one.size);
        kept.insert(kept.end(), record.begin(), record.end());
    }
    bytes_.assign(kept.begin(), kept.end());
}

} // namespace probec
