#pragma once

#include "probes/locations/frame.h"

namespace probec {

// The parameter DIEs in source order. One that the instance lacks comes from its abstract origin.
std::vector<Die> parameters_of(Die instance);

// Whether calls of `function` are sure to follow the platform's calling convention.
bool has_standard_convention(const Function& function);
// Whether the calling convention alone gives every parameter a location.
bool convention_places_all(const Function& function);

// Where each of parameters_of(function) is at its first instruction, with the value that the
// caller passed. DWARF alone is not enough: it may name a stack slot that is not yet written,
// or describe the parameter after a first statement that changed it.
std::vector<Storage> entry_storages(const Function& function, Frame& frame);

// Where a parameter is at the entry of a Clang function that is only called through pointers, if it
// is one. Clang locates no unused parameter, and a direct call may pass garbage for it.
std::optional<Storage> passed_to_callback(const Function& function, size_t parameter);

Variable function_result(const Function& function);

// Whether it is a Rust function whose prologue stores each parameter in its stack slot, as in a
// debug build. Rust has no stable calling convention, and its debug info does not say how it was
// built.
bool spills_parameters(const Function& function);

} // namespace probec
