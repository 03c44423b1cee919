// Locates the locals that KASAN and AddressSanitizer keep between red zones.
//
// GCC counts their places from a temporary. So it gives them no location, or one for the whole
// function that counts from a register which the temporary soon leaves. But the code stores a magic
// number where that part of its frame begins, and next to it the address of a text for error
// reports, which lists each local with its offset.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// The variable's address, less the stack pointer at the function's entry. The stores are understood
// only where an instruction holds the whole number, as on x86-64.
std::optional<i64> offset_in_sanitiser_frame(const Function& function, Die variable);

} // namespace probec
