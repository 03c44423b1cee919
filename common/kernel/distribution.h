#pragma once

#include "common/base/ints.h"

#include <string>

namespace probec {

enum class Need : u8 { Kernel, DebugInfo, Headers };

// The command that installs it here. On an unknown distribution, a line for each that is known.
std::string fix_for(Need need);

} // namespace probec
