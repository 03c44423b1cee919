// A program's USDT probes (statically defined tracepoints), from its .note.stapsdt section.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

struct UsdtProbe {
    std::string name; // PROVIDER:NAME
    u64 address = 0;
    u64 semaphore = 0;     // the address of a counter that the program tests first, or 0
    std::string arguments; // SIZE@OPERAND for each, in the assembler's syntax
};

std::vector<UsdtProbe> usdt_probes(const Image& image);

// The variables arg1, arg2 and so on.
std::vector<std::pair<std::string, Variable>> usdt_arguments(const Image& image,
                                                             const UsdtProbe& probe);

} // namespace probec
