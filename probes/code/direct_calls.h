// Probes a kernel function that refuses a kprobe at the instructions that call it.
#pragma once

#include "probes/elf/image.h"

namespace probec {

// `entry` is a site at the function's first instruction, which is at `address`. Gives a site with
// the same arguments for each direct call or tail call in `image`, or none if there are over
// `most`.
std::vector<Site> sites_at_calls(const Site& entry, Image& image, u64 address, size_t most);

} // namespace probec
