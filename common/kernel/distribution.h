#pragma once

#include "common/base/ints.h"

#include <string>

namespace probec {

enum class Need : u8 { Kernel, DebugInfo, Headers };

// The command that installs `need` on this distribution, or, if that is unknown, one line for each
// known distribution.
std::string fix_for(Need need);

} // namespace probec
