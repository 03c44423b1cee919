// Without markers, a location is that of an address and not of a statement. Clang describes a
// variable as it is after the statements that it folded away, or whose instructions it put earlier.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Whether a local or parameter may be described at the candidate as it is before or after it.
bool may_be_out_of_step(const Candidate& candidate, std::string_view variable);

} // namespace probec
