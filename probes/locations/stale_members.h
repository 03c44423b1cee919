// GCC splits a struct into scalars, and may drop both an assignment to one and its note of that.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// The variable's storage at a marker, less the members that are described as they were before an
// assignment. Without the source, none is found.
Storage without_stale_members(const Candidate& marker, Die variable, Storage storage);

} // namespace probec
