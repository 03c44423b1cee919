// Finds the locations that GCC bound a variable to after they had been given to another value.
//
// At each assignment and inlined call, GCC binds the variable to the registers that its value comes
// from. It does not count that as a use of them. So if the code needs the value no longer, a
// register may have been reused by then, or a stack slot may not have been written yet. The
// location list then follows that other value for as long as it lasts.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Whether the location of a variable of `instance` at `position` may come from such a binding.
bool is_bound_late(const Function& function, size_t instance, Die variable, Position position);

} // namespace probec
