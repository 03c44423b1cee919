// When GCC removes a parameter from a clone, each call binds the argument to a debug temporary that
// all calls of the clone share. A call that has lost its binding shows that of the call before.
#pragma once

#include "probes/locations/storage.h"
#include "probes/sites/function.h"

namespace probec {

// Whether two calls' values for a parameter may be the same binding. Null is one that is not known.
bool may_be_same_binding(const Expr& value, const Expr& other);

// Whether a parameter of the inlined `instance` may be described by another call's argument.
bool may_be_of_another_call(const Function& function, size_t instance, Die parameter);

} // namespace probec
