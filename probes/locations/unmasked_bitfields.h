// GCC's formulas do not cut a bitfield to its width. One at the start of a byte is described as all
// of that byte, with the neighbouring fields, and one that was never stored as the number that it
// was given, even if that did not fit.
#pragma once

#include "probes/locations/described.h"

namespace probec {

// Whether the variable's formula may read a bitfield so, by what it loads or by the source.
bool may_read_unmasked_bitfield(const DescribedVariable& described);

} // namespace probec
