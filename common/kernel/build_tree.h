#pragma once

#include <string>

namespace probec {

// The path of vmlinux in the kernel build tree that contains the current directory, or "".
std::string build_tree_image();

} // namespace probec
