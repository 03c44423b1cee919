// Decides from the source which paths pass a statement's marker at a join; see joins.h.
//
// Each jump to the join comes from some statement, and the joined block goes on with another. The
// source has only a few ways between those two that leave no marker and no code. If all of them
// lead through the statement, the jump passes it. If none does, it does not.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// AllPaths, FallThrough or Unknown.
Arrival arrival_by_source(const Function& function, Flow::Index join, const Row& marker);

} // namespace probec
