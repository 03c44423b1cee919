#include "tracer/timeline.h"

#include <algorithm>
#include <cstring>

namespace probec {

void Timeline::add(const probec_record& header, Bytes rest) {
    held_.push_back({header.time, bytes_.size(), sizeof header + rest.size()});
    const auto* first = reinterpret_cast<const u8*>(&header);
    bytes_.insert(bytes_.end(), first, first + sizeof header);
    bytes_.insert(bytes_.end(), rest.begin(), rest.end());
}

void Timeline::release(u64 time, const Receiver& receive) {
    if (!std::ranges::is_sorted(held_, {}, &Held::time))
        std::ranges::stable_sort(held_, {}, &Held::time);
    const auto later = std::ranges::lower_bound(held_, time, {}, &Held::time);
    for (const Held& one : std::span(held_.begin(), later)) {
        probec_record header{};
        std::memcpy(&header, &bytes_[one.at], sizeof header);
        receive(header, Bytes(bytes_).subspan(one.at + sizeof header, one.size - sizeof header));
    }
    held_.erase(held_.begin(), later);
    std::vector<u8> kept;
    for (Held& one : held_) {
        const Bytes record = Bytes(bytes_).subspan(std::exchange(one.at, kept.size()), one.size);
        kept.insert(kept.end(), record.begin(), record.end());
    }
    bytes_.assign(kept.begin(), kept.end());
}

} // namespace probec
