// Applies what the user wrote after a variable: members, indexes, casts and a type.
#pragma once

#include "common/model/limits.h"
#include "probes/locations/scope.h"
#include "probes/spec/spec.h"

namespace probec {

struct AccessContext {
    Scope& scope;
    Space space = Space::Kernel; // of the probed code
    u64 string_bytes = 0;
    u64 copy_bytes = limits::copy_bytes;
    const Type** reached = nullptr; // gets the type that the steps lead to
    TypeStore* store = nullptr;     // if set, owns new types, so that *reached outlives the call
};

// A step that the types do not allow throws Error. An unavailable value only lacks a location.
Argument access(const Variable& root, const ArgumentSpec& spec, const AccessContext& context);

// For $comm.
Argument task_name_argument(const ArgumentSpec& spec);

} // namespace probec
