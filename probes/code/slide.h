#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Moves the site of a line or inlined call back by one instruction if its own, such as a static
// branch, refuses a kprobe. The earlier instruction must be its only predecessor. Locations are
// rewritten to give the same values. If any of that fails, the site stays skipped.
void slide_back(Site& site, const Candidate& candidate);

} // namespace probec
