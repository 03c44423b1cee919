#pragma once

#include "common/base/ints.h"

#include <array>

namespace probec {

// One thing that a task was seen to do in the kernel. Addresses are those of the running kernel.
struct TracedStep {
    enum class Kind : u8 {
        Entry,  // of the function at `address`; `value` is its return address
        Return, // from that function, with `value` in the result register
        Hit,    // of a probe on the instruction at `address`, with the flags in `value`
    };

    u64 time = 0;
    u64 address = 0;
    u64 value = 0;
    std::array<u64, 6> arguments{}; // the registers on entry; for a hit, the first is its number
    Kind kind = Kind::Entry;
    bool has_arguments = false;
    u8 level = 0; // 0 in a task, 1 in a softirq, 2 in a hardirq, 3 in an NMI
};

} // namespace probec
