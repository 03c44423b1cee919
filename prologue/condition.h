#pragma once

#include "common/model/filter.h"
#include "common/model/payload.h"

namespace probec {

// The condition over a payload that has been fetched. It fails where it needs an argument that is
// unavailable. Values have 64 bits, and are unsigned only beside one that needs all 64.
Expr compile_condition(const Condition& condition, const Site& site, const PayloadLayout& layout);

// The position of the argument of this name, which the site must have.
size_t argument_index(const Site& site, const std::string& name);

} // namespace probec
