// Reads variables from registers whose values are known, as an oops prints them.
#pragma once

#include "probes/sites/function_index.h"

namespace probec {

class KernelNames;

// A site on the instruction, with an argument for each expression, in the scope of `instance`.
Site site_at_instruction(const Function& function, size_t instance, u64 address,
                         const std::vector<std::string>& expressions, KernelNames& names);

// A register's low bits, as far as they are known.
struct KnownBits {
    u64 bits = 0;
    u8 width = 0;
};
using Snapshot = std::map<u32, KnownBits>; // by DWARF number

// Nothing unless the argument is a scalar that those registers determine.
std::optional<u64> value_in(const Argument& argument, const Snapshot& registers);

} // namespace probec
