#pragma once

#include "script/options.h"

namespace probec {

// Converts UTF-16, as some Windows editors save it, and refuses what is not text.
std::string as_utf8(const std::string& path, std::string contents);

// Compiles for the kernel that `options` names, and prints Clang's diagnostics.
std::vector<u8> compile_source(const std::string& source, const ScriptOptions& options);

} // namespace probec
