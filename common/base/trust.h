#pragma once

#include <string>

namespace probec {

// For a file that probec found by itself.
// As root, it warns and says no if anyone but root or the user behind sudo could replace the file.
bool trusted(const std::string& path);

} // namespace probec
