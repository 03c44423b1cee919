// Chooses the instructions to probe for the end of an inlined call.
//
// Its instructions are mixed with the caller's, so it has ended where none of them can run any more
// without a new entry. Other paths may reach those places too, but only an exit that is paired with
// an entry makes an event.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Fills in the exits of a return site, or skips it.
void find_inlined_exits(Site& site, const Candidate& entry);

} // namespace probec
