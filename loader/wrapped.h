#pragma once

#include "common/base/ints.h"
#include <vector>

namespace probec {

// The `size` bytes at `position` in a ring buffer, copied to `joined` if they wrap around.
inline Bytes unwrapped(Bytes ring, u64 position, size_t size, std::vector<u8>& joined) {
    const Bytes rest = ring.subspan(position & (ring.size() - 1));
    if (size <= rest.size())
        return rest.first(size);
    joined.assign(rest.begin(), rest.end());
    joined.insert(joined.end(), ring.data(), ring.data() + (size - rest.size()));
    return joined;
}

} // namespace probec
