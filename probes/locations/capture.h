#pragma once

#include "probes/locations/storage.h"
#include "probes/types/type.h"

namespace probec {

// Builds the location from which a prologue reads the object of `type` in `storage`. If any part is
// unavailable, the whole is. `bit_size` is a bitfield's width, or 0.
Argument capture(const Type& type, const Storage& storage, u64 bit_size, bool is_from_dwarf = true);

// GCC describes a division, signed shift or absolute value of narrow numbers as one of whole
// registers, whose upper bits are garbage. The symptom is a result that is narrowed while its
// operand was never extended.
bool uses_upper_bits(const Expr& tree, bool narrowed = false);

} // namespace probec
