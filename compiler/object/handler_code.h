// Static analysis of a handler's BPF instructions. `code` starts at the function's entry.
#pragma once

#include "common/base/ints.h"

namespace probec {

bool calls_any(Bytes code, int first_helper, int last_helper);
// Whether the code makes no calls, and writes only to its stack.
bool only_computes(Bytes code);
// Whether any path may use the context that it is given in R1.
bool uses_context(Bytes code);

} // namespace probec
