#pragma once

#include <string>

namespace probec {

// The vmlinux of the kernel build tree that the current directory is in, or nothing.
std::string build_tree_image();

} // namespace probec
