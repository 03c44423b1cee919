// What x86-64 instructions compute, as expression trees.
#pragma once

#include "common/arch/instruction.h"

#include <Zydis/Zydis.h>

namespace probec::x86 {

constexpr u32 stack_register = 7;
constexpr u32 flags_register = 49;

const ZydisDecoder* decoder();
// The bit, by DWARF number, of the general register that `part` is in. 0 for any other register.
u64 bit_of(ZydisRegister part);

// See InstructionSet.
std::vector<Assignment> assignments(Bytes code, Space space);
Expr branch_condition(Bytes code);
Semantics semantics(Bytes code);
u64 flags_after(const Semantics::Comparison& comparison, u64 left, u64 right);

} // namespace probec::x86
