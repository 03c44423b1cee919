// Finds where GCC describes a variable that nothing reads any more by the value of another.
//
// After `count = amount`, or where `return count` meets `return error`, the optimiser has one name
// for the values of both variables. When it copies code, it binds them all to the one so named.
#pragma once

#include "probes/locations/assignments.h"
#include "probes/locations/described.h"

namespace probec {

// Whether a variable that has one value goes from a register to the sum of that and something else,
// as its copy does in `count += step`.
bool steps_with_copy(const DescribedVariable& described, const FunctionSource& source,
                     const std::vector<Assigning>& assignments);

// Whether a parameter that is never assigned is in a register that has other values on other paths,
// as where `return kind` meets `return -2`.
bool is_in_register_of_result(const DescribedVariable& described);

// Whether a parameter is described as a register that an earlier loop of the caller steps, for a
// variable that the call does not name. The two were equal only before that loop.
bool is_in_register_of_update(const DescribedVariable& described);

bool may_have_borrowed_value(const DescribedVariable& described, const FunctionSource& source,
                             const std::vector<Assigning>& assignments);

} // namespace probec
