#pragma once

#include <optional>
#include <string>
#include <vector>

namespace probec {

// What the user says about compiling.
struct CompilerOptions {
    std::vector<std::string> defines;
    std::vector<std::string> include_directories;
    std::vector<std::string> clang_options;
    std::optional<std::string> kernel_headers; // empty: use none
};

} // namespace probec
