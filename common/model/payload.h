#pragma once

#include "common/model/site.h"

namespace probec {

// The layout of the payload: the buffer that a prologue fills with a site's arguments, and that an
// event carries.
//
//   a bit per argument, set if it is unavailable | a word per argument | saved words | copies
struct PayloadLayout {
    u64 words_at = 0;
    u64 saved_at = 0;
    std::vector<u64> copy_at; // per argument; 0 for a scalar
    u64 size = 0;

    [[nodiscard]] u64 word_at(size_t argument) const { return words_at + (argument * 8); }
    [[nodiscard]] bool has_copies() const;
};

PayloadLayout payload_layout(const Site& site);

} // namespace probec
