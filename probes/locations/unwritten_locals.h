// Finds the parts of a local in the stack frame that the code has yet to store.
//
// A compiler stores a struct's initial values only before a call that can read them, and leaves out
// those that nothing reads. DWARF gives the struct one place for its whole scope.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// If `load` reads the function's own frame, and on some path nothing has stored to those bytes: the
// local since whose declaration that is so, or else the function. The source may not have assigned
// them either.
std::optional<Die> unwritten_since(const Function& function, Flow::Index site, const Expr& load);

// Whether `load` reads that frame where the site's basic block stores, by whichever register.
bool is_local_stored_in_block(const Function& function, Flow::Index site, const Expr& load);

} // namespace probec
