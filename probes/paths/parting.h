// Finds where two calls of one function went different ways.
#pragma once

#include "probes/paths/causes.h"

namespace probec {

// The first test that is known to have had another outcome in `other`, as a chain that ends with
// it. It goes on into a callee whose result was tested. Empty if no such test is known. Each tree's
// root must have its result.
Cause parting_of(const CauseSearch& own, const CauseSearch& other);

} // namespace probec
