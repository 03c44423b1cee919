// Finds locations that GCC describes after they have stopped holding the variable.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Why `storage`, which DWARF gives for the variable at a marker, is not to be believed, if it is
// not.
Reason staleness(const Candidate& marker, Die variable, const Storage& storage);

// Whether the instance is the .part half of a split function, or is within one. GCC's entry values
// there are of the first half's call, which may have changed a parameter since, or of another
// function.
bool is_in_inlined_part(const Function& function, size_t instance);

} // namespace probec
