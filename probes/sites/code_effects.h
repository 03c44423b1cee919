// What an instruction or a function does besides computing.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// By a branch, or by turning a comparison into a value.
bool chooses(const Function& function, Flow::Index at);
bool loads_through_pointer(const Function& function, Flow::Index at);
bool calls_or_stores(const Flow& flow, Flow::Index at); // beyond the stack

// Of an out-of-line function, with its callees.
bool has_side_effects(const Image& image, const Symbol& symbol);

// Whether the calls of `name` in `function` have left a call or a store beyond the stack there.
bool has_code_that_acts(const Function& function, std::string_view name);

} // namespace probec
