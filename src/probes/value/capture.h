#pragma once

#include "probes/value/place.h"
#include "probes/value/type.h"

namespace probec {

// How a prologue gets the object of `type` at `place`, all of it or nothing. `bit_size` is a
// bitfield's width, or 0.
Argument capture(const Type& type, const Place& place, u64 bit_size);

} // namespace probec
