// What is known of the macros that a unit's compiler and its flags define.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// Directives for what the compiler and kbuild do before they read a file.
std::string prelude_of(const Function& function);

// Whether, in a kernel, only a header would define the name.
bool is_never_a_flag(std::string_view name);

} // namespace probec
