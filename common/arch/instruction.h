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

// What an instruction touches. Registers are bits, by DWARF number.
struct Effects {
    u64 reads = 0;  // for certain
    u64 writes = 0; // possibly
    bool stores = false;
    bool uses_stack = false; // its memory operand is based on the stack pointer
    u64 refers_to = 0;       // an address in an operand, or 0
    // Of a store to a register plus a constant, which is then `refers_to`.
    std::optional<u32> store_base;
    u64 store_size = 0;
    bool is_locked = false;
    bool is_indexed = false; // its memory operand has an index register and no base
};

struct InstructionSet {
    // Nothing where `code` does not begin with an instruction.
    std::optional<Instruction> (*decode)(Bytes code, u64 address) = nullptr;
    Effects (*effects)(Bytes code, u64 address) = nullptr;
    // For a plain move or address computation into a register: its new value, from the state
    // before. Null for any other instruction.
    Expr (*moved_value)(Bytes code, Space space) = nullptr;
    // Whether code[at] may begin a 32-bit displacement from the next instruction. It is null for a
    // processor whose references to code cannot all be found by such a scan.
    bool (*may_begin_displacement)(Bytes code, size_t at) = nullptr;
    u64 direct_call_bytes = 0;
};

} // namespace probec
