#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Moves a line's or an inlined call's site off an instruction that cannot be probed, such as a
// static branch, to the one before it. That must be the only way there, and the arguments are
// rewritten to have the values that they will have after it. Otherwise the site stays skipped.
void slide_back(Site& site, const Candidate& candidate);

} // namespace probec
