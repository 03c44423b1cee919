#pragma once

#include "common/base/ints.h"

#include <vector>

namespace probec {

// Every offset, aligned or not, at which `bytes` holds one of the little-endian `keys`, in order.
// It runs at the speed of memory for a few dozen keys, and slows gently with more.
// Set `in_a_file` only for an unmodified file mapping: each worker then drops the pages of a part
// without hits. Unmapping them on one thread at the end would take half as long as the search.
std::vector<u64> find_words(Bytes bytes, std::vector<u32> keys, bool in_a_file = false);

} // namespace probec
