// Whether a function has side effects, going by its instructions.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// Of an out-of-line function, with its callees.
bool has_side_effects(const Image& image, const Symbol& symbol);

// Whether the calls of `name` in `function` have left a call or a store beyond the stack there.
bool has_code_that_acts(const Function& function, std::string_view name);

} // namespace probec
