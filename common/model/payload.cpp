#include "common/model/payload.h"

#include <algorithm>

namespace probec {

bool PayloadLayout::has_copies() const {
    return std::ranges::any_of(copy_at, [](u64 offset) { return offset != 0; });
}

PayloadLayout payload_layout(const Site& site) {
    PayloadLayout layout;
    layout.words_at = round_up(std::max<size_t>(site.arguments.size(), 1), 64) / 8;
    layout.saved_at = layout.word_at(site.arguments.size());
    layout.size = layout.saved_at + (site.saved.size() * 8);
    for (const Argument& argument : site.arguments) {
        const bool copied = argument.type->is_copied();
        layout.copy_at.push_back(copied ? layout.size : 0);
        if (copied)
            layout.size += round_up(std::max<u64>(argument.type->size, 1), 8);
    }
    return layout;
}

} // namespace probec
