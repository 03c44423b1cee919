#pragma once

#include "common/model/expr.h"

namespace probec {

struct Instruction {
    // A StaticBranch is a nop or a jump that the kernel turns into the other. Only its tables tell.
    enum class Kind : u8 {
        Plain,
        Padding,
        Call,
        StaticBranch,
        Branch,
        Jump,
        IndirectJump,
        Return,
        Trap
    };
    u64 address = 0;
    u64 target = 0; // of a direct call, branch or jump
    u8 size = 0;
    Kind kind = Kind::Plain;

    [[nodiscard]] u64 end() const { return address + size; }
    [[nodiscard]] bool falls_through() const { return kind <= Kind::Branch; }
    [[nodiscard]] bool is_direct_jump() const {
        return kind >= Kind::StaticBranch && kind <= Kind::Jump;
    }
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

// A register's value after an instruction, in terms of the state before it.
struct Assignment {
    u32 number = 0;
    Expr value;
};

struct InstructionSet {
    // Returns nullopt if `code` does not begin with a valid instruction.
    std::optional<Instruction> (*decode)(Bytes code, u64 address) = nullptr;
    Effects (*effects)(Bytes code, u64 address) = nullptr;
    // The new values of those written registers that a move or simple arithmetic determines.
    std::vector<Assignment> (*assignments)(Bytes code, Space space) = nullptr;
    // For a conditional branch, a tree that is 1 if it will be taken and else 0. Null if unknown.
    Expr (*branch_condition)(Bytes code) = nullptr;
    // A tree that is 1 while the static branch at a run-time address is a jump, and else 0.
    Expr (*is_jump_at)(Expr address) = nullptr;
    // Whether code[at] may start a 32-bit PC-relative displacement. The pointer is null on
    // architectures where a byte scan cannot find every reference to code.
    bool (*may_begin_displacement)(Bytes code, size_t at) = nullptr;
    u64 direct_call_bytes = 0;
};

} // namespace probec
