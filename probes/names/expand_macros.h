// Has Clang read the macros and inline functions in a spec's expressions.
//
// Each is compiled as the body of a PROBE, and its IR becomes an expression over the variables that
// it uses. So no handler is loaded for it, and it works wherever any other expression does.
#pragma once

#include "common/model/point_scope.h"
#include "probes/names/kernel_names.h"

namespace probec {

// A word in capitals that Clang does not know either is left as it is.
Spec expand_macros(Spec spec, PointScope& scope, KernelNames& names,
                   const ResolverOptions& options);

} // namespace probec
