// Points that differ between kernels: `a|b`, and optional=yes.
#pragma once

#include "probes/spec/spec.h"

namespace probec {

// The spec with only that one of its points, counted from 0.
Spec alternative_of(Spec spec, size_t index);

// Calls `use` with each alternative in turn, until it does not throw MissingPoint. If none exists,
// that is an error unless the spec is optional.
void at_first_point(const Spec& spec, const std::function<void(const Spec&, size_t index)>& use);

} // namespace probec
