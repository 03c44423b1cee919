// Classes that are a pointer and a length: std::string, std::string_view, and Rust's &str and
// slices.
#pragma once

#include "probes/locations/operand.h"

namespace probec {

// The text or the elements of `operand`, or of what it refers or points to. Nothing for other
// types. A pointer is followed only if `follows_pointers`.
std::optional<Argument> capture_sequence(const Operand& operand, const AccessContext& context,
                                         bool follows_pointers);

} // namespace probec
