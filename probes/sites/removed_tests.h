// When both branches of a test are left without code, GCC removes the test. From release 13 on, it
// keeps the markers and bindings of one branch, which every path then passes.
//
// So it is with `if (failed()) error = -1;` when nothing reads `error`. A test whose outcome GCC
// knew looks the same.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// Whether the marker at `position`, of a statement of `instance` or of its entry, may be of such a
// branch, or may stand before its test; see merged_tests.h.
bool may_lack_its_test(const Function& function, size_t instance, Position position);

// Whether a variable's location at `position` may come from an assignment in such a branch.
bool may_be_bound_without_test(const Function& function, size_t instance, Die variable,
                               Position position);

} // namespace probec
