// Finds locations that GCC describes after they have stopped holding the variable.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Why `storage`, which DWARF gives for the variable at a marker, is not to be believed, if it is
// not.
Reason staleness(const Candidate& marker, Die variable, const Storage& storage);

// GCC gives a variable one constant for its whole scope if that is all that it could describe, even
// if the variable has other values too.
bool has_doubtful_constant(const Candidate& site, Die variable);

} // namespace probec
