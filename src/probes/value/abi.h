// The calling conventions: System V's for x86-64 and AAPCS64.
#pragma once

#include "probes/value/btf_types.h"
#include "probes/value/place.h"

namespace probec {

constexpr const char* irregular_call = "passed in a way that its type does not determine";

// Where each parameter is at a function's first instruction. `stack` is the stack's space.
std::vector<Place> parameter_places(const Prototype& prototype, const Arch& arch, Space stack);

// Where the result is when the function returns.
Place result_place(const Type& type, const Arch& arch, Space stack);

} // namespace probec
