// Chooses where to see the calls of a function end.
//
// A return probe replaces the return address. In the kernel it has about ten slots for all tasks.
// In a program it kills the process if an exception unwinds through the call or the stack is
// switched or moved. So the function's return instructions are probed wherever they will do.
//
// They see nothing of a tail call. In a program, one is dealt with by the first of these that can
// be:
//
//  1. Probing the return instructions of the function that it jumps to.
//  2. Probing the instruction after each call of the function, if all its calls are known.
//  3. A return probe on the jump, if nothing can unwind beneath it or the user forces it.
//
// Otherwise those calls are not seen to end, and the user is told.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// Both are for a return site, whose `address` is the function's entry.
void find_kernel_exits(Site& site, const Function& function);
// It needs no debug info.
void find_program_exits(Site& site, Image& image, bool is_forced);

} // namespace probec
