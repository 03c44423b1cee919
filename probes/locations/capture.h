#pragma once

#include "probes/locations/storage.h"
#include "probes/types/type.h"

namespace probec {

// How a prologue gets the object of `type` at `place`, all of it or nothing. `bit_size` is a
// bitfield's width, or 0.
Argument capture(const Type& type, const Storage& storage, u64 bit_size);

} // namespace probec
