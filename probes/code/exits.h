// Chooses the instructions to probe for a function's return.
//
// A kretprobe or uretprobe replaces the return address. A kretprobe has about ten instances
// (maxactive) for all tasks. A uretprobe kills the process if an exception unwinds through the call
// or the stack is switched or moved. So return instructions are probed instead where possible.
//
// A tail call bypasses those instructions. In a program, the first of these that works is used:
//
//  1. Probe the return instructions of the tail call's target.
//  2. Probe the instruction after each call of the function, if all its calls are known.
//  3. Put a uretprobe on the jump, if nothing can unwind beneath it or the spec has force=yes.
//
// Otherwise those returns are missed, and the user is told.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// Both functions fill in the exits of a return site, whose `address` is the function's entry.
void find_kernel_exits(Site& site, const Function& function);
// Works from symbols, CFI and machine code, so it needs no debug info.
void find_program_exits(Site& site, Image& image, bool is_forced);

} // namespace probec
