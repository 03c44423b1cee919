#pragma once

#include <string>

namespace probec::testing {

// Gives the command's standard output, and throws if it fails.
std::string shell(const std::string& command);
void write_text(const std::string& path, const std::string& text);
std::string read_text(const std::string& path);

} // namespace probec::testing
