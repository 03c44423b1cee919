// Compiles expression trees to BPF.
//
// A tree can fail at any load. Branching on each one would give the verifier a path for every
// combination of failures, which is 2^n for n arguments. So failures are not branched on: each
// helper's result is ORed into one register, whose sign the caller examines once per argument.
// A failed load yields zero, and whatever is computed from it is thrown away.
//
// Values are computed in R0, with the stack for operands that must wait. The heavier operand goes
// first, so the stack needed grows with the logarithm of a tree's size.
#pragma once

#include "common/model/expr.h"
#include "prologue/assembler.h"
#include "prologue/shared_reads.h"

namespace probec {

constexpr Reg context_register = R6; // struct pt_regs, or a tracepoint's record
constexpr Reg payload_register = R7;
constexpr Reg fault_register = R8; // negative once anything has failed

class ExprCompiler {
public:
    // `saved_at` is where the payload has the words that Op::Saved reads.
    ExprCompiler(Assembler& out, const Arch& arch, u64 saved_at)
        : out_(out), arch_(arch), saved_at_(saved_at) {}

    // Leaves the value in R0. Clobbers R1 to R5.
    void compile(const Expr& tree);
    // Copies `size` bytes from the address in R0 to `base` + `offset`.
    void copy(Reg base, i64 offset, u64 size, Space space);
    // Calls one of two helpers that read from the address in R3.
    void read(Space space, bpf_func_id in_kernel, bpf_func_id in_user);
    // Reads a window to the stack, from where `compile` then takes its loads.
    void share(const Window& window);
    // Forgets what is on the stack, as another function begins.
    void leave_frame();

private:
    struct Shared {
        Expr load;
        i64 value_at = 0;
        i64 fault_at = 0; // a byte of all ones, or zero
    };

    void read_to_stack(const Expr& address, u64 size, Space space, i64 to);
    bool compile_leaf(const Expr& tree, Reg to);
    void compile_load(const Expr& load);
    void compile_select(const Node& node);
    void compile_binary(const Node& node);
    void compile_operands(const Expr& left, const Expr& right);
    void compare(int comparison);
    void divide(Op op, bool may_be_zero);
    void shift(int operation);
    i64 spare_slot();

    Assembler& out_;
    const Arch& arch_;
    u64 saved_at_;
    std::vector<Shared> shared_;
    std::vector<i64> slots_;
    size_t slots_in_use_ = 0;
};

} // namespace probec
