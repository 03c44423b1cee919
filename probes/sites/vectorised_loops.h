// One turn of a vectorised loop does the work of several, and has the markers of one.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// The address of a vector store in the innermost loop around a line of `instance`, which may be a
// caller's loop. Without the source, none is found.
std::optional<u64> vector_store_of_loop(const Function& function, size_t instance, u64 line);

} // namespace probec
