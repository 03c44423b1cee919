#pragma once

#include "commands/inspect/options.h"

#include <functional>

namespace probec {

// Whether --calls and --lines leave out a callee of this name.
std::function<bool(std::string_view)> excluded_by(const SnoopOptions& options);

} // namespace probec
