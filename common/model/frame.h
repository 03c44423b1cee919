#pragma once

#include "common/base/ints.h"

#include <string>
#include <vector>

namespace probec {

// One call on a stack. Calls that were inlined share the address of the one that holds them.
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
