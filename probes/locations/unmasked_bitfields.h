// GCC describes a value that is read from a bitfield at the start of a byte as all of that byte,
// with the bits of the neighbouring fields.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// Whether `formula`, for a variable of `instance`, may read a bitfield so.
bool may_read_unmasked_bitfield(const Function& function, size_t instance, const Expr& formula);

} // namespace probec
