// Finds where a site's kprobe can be jump-optimised, which makes a hit several times cheaper.
//
// The kernel replaces a kprobe's breakpoint with a jump if the instructions that the jump covers
// can run elsewhere, and nothing jumps between them. Lines often begin just before a call or a
// branch, which cannot. Then an address a few instructions away may do, if those change nothing
// that the site reads. A wrong guess about the kernel costs only time.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// `site` is at `address` in `function`. Nothing if that will do, or if no other address would.
std::optional<u64> nearby_jump_site(const Site& site, const Function& function, u64 address);

} // namespace probec
