// What a probe does about the sites at which the kernel refuses a kprobe, once it has all of them.
#pragma once

#include "common/model/probe.h"
#include "probes/elf/image.h"

namespace probec {

// A function's entry that was refused, by its index among the probe's sites.
struct RefusedEntry {
    size_t site = 0;
    Image* image = nullptr;
    u64 address = 0;
};

// Gives hardware breakpoints to the sites that need them, if there are enough for all. Each of
// `entries` that is still skipped then makes way for sites at its calls.
void use_fallbacks(Probe& probe, const std::vector<RefusedEntry>& entries);

} // namespace probec
