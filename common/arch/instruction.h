#pragma once

#include "common/model/expr.h"

namespace probec {

struct Instruction {
    enum class Kind : u8 { Plain, Padding, Call, Branch, Jump, IndirectJump, Return, Trap };
    u64 address = 0;
    u64 target = 0; // of a direct call, branch or jump
    u8 size = 0;
    Kind kind = Kind::Plain;

    [[nodiscard]] u64 end() const { return address + size; }
    [[nodiscard]] bool falls_through() const { return kind <= Kind::Branch; }
};

// The registers and memory that an instruction uses. Register masks have a bit per DWARF number.
struct Effects {
    u64 reads = 0;  // registers that are certainly read
    u64 writes = 0; // registers that may be written
    bool stores = false;
    bool uses_stack = false; // its memory operand is based on the stack pointer
    u64 refers_to = 0;       // an address in an operand, or 0
    // For a store to [register + constant]: the register. The constant is in `refers_to`.
    std::optional<u32> store_base;
    u64 store_size = 0;
    bool is_locked = false;
    bool is_indexed = false; // its memory operand has an index register and no base
};

struct InstructionSet {
    // Returns nullopt if `code` does not begin with a valid instruction.
    std::optional<Instruction> (*decode)(Bytes code, u64 address) = nullptr;
    Effects (*effects)(Bytes code, u64 address) = nullptr;
    // For a move or address computation into a register, returns the register's new value in terms
    // of the state before the instruction. Null for any other instruction.
    Expr (*moved_value)(Bytes code, Space space) = nullptr;
    // Whether code[at] may start a 32-bit PC-relative displacement. The pointer is null on
    // architectures where a byte scan cannot find every reference to code.
    bool (*may_begin_displacement)(Bytes code, size_t at) = nullptr;
    u64 direct_call_bytes = 0;
};

} // namespace probec
