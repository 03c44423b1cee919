// Runs a prologue's instructions as the kernel would, with the runtime's routines stood in for.
#pragma once

#include "prologue/assembler.h"
#include "support/evaluate.h"

#include <array>

namespace probec::testing {

struct Outcome {
    std::optional<std::array<u64, 5>> handler_arguments;
    std::optional<std::vector<u8>> recorded;
    size_t task_filters = 0;
    size_t undecided = 0;
    size_t reads = 0; // calls of the helpers that read memory
};

// Throws if the code reads a register that is not set or touches memory that is not its own.
Outcome interpret(const Code& code, const Arch& arch, const World& world, u64 handler_result);

} // namespace probec::testing
