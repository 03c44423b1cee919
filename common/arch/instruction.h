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
    bool never_returns = false; // for a call

    [[nodiscard]] u64 end() const { return address + size; }
    [[nodiscard]] bool falls_through() const { return kind <= Kind::Branch && !never_returns; }
    [[nodiscard]] bool is_direct_jump() const {
        return kind >= Kind::StaticBranch && kind <= Kind::Jump;
    }
};

// The registers and memory that an instruction uses. Register masks have a bit per DWARF number.
struct Effects {
    u64 reads = 0;  // registers that are certainly read
    u64 writes = 0; // registers that may be written
    bool stores = false;
    // Its memory operand is based on the stack pointer or, in a Flow, on a frame pointer.
    bool uses_stack = false;
    u64 refers_to = 0; // an address in an operand, or 0
    // For a store to [register + constant]: the register. The constant is in `refers_to`.
    std::optional<u32> store_base;
    u64 store_size = 0;
    // The same for a load.
    std::optional<u32> load_base;
    u64 load_size = 0;
    bool stores_vector = false; // from a vector or floating-point register
    bool is_locked = false;
    bool is_repeated = false;     // a string instruction with a rep prefix
    bool is_wide_product = false; // its upper half goes to Arch::upper_product_register
    bool makes_address = false;   // it writes `refers_to` to a register, as arm64's adr does
    bool is_indexed = false;      // its memory operand has an index register and no base
};

// A register's value after an instruction, in terms of the state before it.
struct Assignment {
    u32 number = 0;
    Expr value;
};

// What one instruction does, in terms of the state before it. A null tree is a value that cannot be
// said. A register that Effects::writes has, and `results` has not, gets such a value too.
struct Semantics {
    struct Result {
        u32 number = 0;
        Expr value;
        u8 bits = 64; // if fewer, the rest of the register stays
    };
    struct Store {
        Expr address;
        Expr value;
        u64 size = 0;
    };
    // The operation that sets the flags. A branch that has one, as arm64's cbz, tests the flags
    // that it would set, and leaves the real ones alone.
    struct Comparison {
        enum class Kind : u8 { Subtract, Add, And, BitTest };
        Kind kind = Kind::Subtract;
        Expr left;
        Expr right;
        u8 bits = 64;
    };

    std::vector<Result> results;
    std::optional<Store> store;
    std::optional<Store> second_store; // of a pair of registers
    std::optional<Comparison> comparison;
    // A tree over the flags. A branch is taken if it is 1. A conditional move or set has `results`
    // then, and `otherwise` if not.
    Expr condition;
    std::vector<Result> otherwise;
    Expr target; // of an indirect call or jump
    bool raises_exception = false;
};

// What an addition, a subtraction or an AND gives, from which each processor makes its flags.
struct Outcome {
    u64 result = 0;
    bool is_negative = false;
    bool wraps = false; // as unsigned numbers
    bool overflows = false;
};
Outcome outcome_of(const Semantics::Comparison& comparison, u64 left, u64 right);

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
    // architectures whose instructions all have the size of a direct call.
    bool (*may_begin_displacement)(Bytes code, size_t at) = nullptr;
    u64 direct_call_bytes = 0;
    Semantics (*semantics)(Bytes code) = nullptr;
    u64 (*flags_after)(const Semantics::Comparison& comparison, u64 left, u64 right) = nullptr;
    u32 flags_register = 0;
    // Whether the kernel can single-step, and so probe, the instruction that `code` ends with.
    // `code` begins with its function. The pointer is null if the kernel can step any.
    // Some kernels take an acquiring load or compare-and-swap for an exclusive load.
    bool (*can_step)(Bytes code, bool confuses_ordered_loads) = nullptr;

    [[nodiscard]] bool has_one_size() const { return may_begin_displacement == nullptr; }
};

} // namespace probec
