#pragma once

#include "common/base/ints.h"

namespace probec {

// The cheapest kind of mechanism that a spec's sites in the kernel may use. A site that cannot use
// it gets the next. Auto takes a trampoline only where that loses no hit.
enum class MechanismChoice : u8 { Auto, Trampoline, KprobeMulti, Kprobe };

} // namespace probec
