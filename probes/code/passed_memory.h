// Finds memory that a caller may have left unwritten.
//
// A compiler that sees a callee removes the caller's stores that the callee's code does not read:
// to a local whose address is passed, or to a struct that is passed on the stack. The source of the
// callee may well read them, as where a constant was put in their place. DWARF says nothing of
// this.
#pragma once

#include "common/model/site.h"
#include "probes/sites/function.h"

namespace probec {

// Whether an argument of `site`, which is not yet moved from `address`, reads such memory.
bool reads_unwritten_memory(const Function& function, u64 address, const Site& site);

} // namespace probec
