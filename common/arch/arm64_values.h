// What A64 instructions use and compute, from the encodings in Arm's Architecture Reference Manual.
//
// The integer, branch, load and store instructions are read here, and their fields are few and
// regular. Any other is taken to write every register and memory. Debian 12's Capstone (4.0) knows
// neither the atomic instructions nor pointer authentication, which every kernel has.
#pragma once

#include "common/arch/instruction.h"

namespace probec::a64 {

constexpr u32 link_register = 30;
constexpr u32 stack_register = 31;
constexpr u32 flags_register = 33; // PSTATE, which has no DWARF number of its own

// See InstructionSet.
Effects effects_of(Bytes code, u64 address);
std::vector<Assignment> assignments(Bytes code, Space space);
Expr branch_condition(Bytes code);
Semantics semantics(Bytes code);
u64 flags_after(const Semantics::Comparison& comparison, u64 left, u64 right);

} // namespace probec::a64
