// Finds the markers of a `return` that other returns pass too.
//
// Where GCC knows that two of them give the same, it keeps the code and the markers of one. The
// other then has no marker, and the test before it is seen to lead nowhere else.
#pragma once

#include "probes/sites/function_source.h"

namespace probec {

// The addresses of such markers of `statement`.
std::set<u64> shared_markers_of_return(const Function& function, size_t instance,
                                       const SourceStatement& statement);

} // namespace probec
