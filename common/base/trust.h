#pragma once

#include <string>

namespace probec {

// Whether a file that probec found itself, and the user did not name, is safe to use. As root, it
// warns and returns false if anyone but root or the sudo user could replace the file.
bool trusted(const std::string& path);
// The same without the warning.
bool is_safe_for_root(const std::string& path);

} // namespace probec
