#pragma once

#include "common/base/ints.h"

#include <string>
#include <vector>

namespace probec {

// One frame of a stack trace. Inlined frames share the address of the real frame around them.
struct StackFrame {
    u64 address = 0;
    std::string symbol; // empty where there is none
    u64 offset = 0;
    std::string object; // "vmlinux", a module's name, or a file's path
    std::string file;
    u64 line = 0;
    bool inlined = false;
    bool in_kernel = false;
};

using CallStack = std::vector<StackFrame>; // the innermost call first

} // namespace probec
