// Unwinds a copy of a user stack with DWARF CFI, since distributions build much of their code
// without frame pointers.
//
// libdw reads the CFI, and the walk is ours. libdwfl's unwinder needs a Dwfl for each process and
// each change of its mappings, while here all processes share one Image for each file.
#pragma once

#include "common/base/ints.h"

#include <functional>
#include <optional>
#include <vector>

namespace probec {

class Image;

struct UserStack {
    Bytes registers; // struct pt_regs
    u64 address = 0; // of the copy's first byte
    Bytes copy;
    std::vector<u64> chain; // the frame-pointer call chain, starting at the program counter
};

// A link-time address of code, and the image that it is in.
struct LinkedAddress {
    Image* image = nullptr;
    u64 address = 0;
    bool operator==(const LinkedAddress&) const = default;
};

struct ReturnAddress {
    u64 address = 0;
    bool is_exact = false; // the instruction itself, and not the one after a call
};

std::vector<ReturnAddress> unwind(const UserStack& stack, size_t most,
                                  const std::function<LinkedAddress(u64)>& locate);

} // namespace probec
