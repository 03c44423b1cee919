#pragma once

#include "common/model/filter.h"
#include "common/model/payload.h"

namespace probec {

// Compiles a condition to an expression over the fetched payload, which fails if it needs an
// unavailable argument. The warnings say where C would give another answer.
Expr compile_condition(const Condition& condition, const Site& site, const PayloadLayout& layout,
                       std::vector<Diagnostic>& warnings);

// The index of the named argument, which the site must have.
size_t argument_index(const Site& site, const std::string& name);

} // namespace probec
