// Finds the locations that count from a stack frame which is not there.
//
// Shrink-wrapping moves a function's prologue to the paths that need it. Both compilers then
// describe the code before it as if the frame were made. GCC turns such a location into one that
// counts from the CFA, or from the caller's frame pointer, so it stays wrong after the prologue.
// Clang's count from the stack pointer or the frame pointer as the body has it, and so are wrong
// in an epilogue too.
#pragma once

#include "probes/locations/storage.h"
#include "probes/sites/function.h"

namespace probec {

// `storage`, which DWARF gives for the variable at `address`, without such parts.
Storage without_unready_slots(const Function& function, u64 address, Die variable, Storage storage);

} // namespace probec
