// Compiles expression trees to BPF.
//
// A tree can fail at any load. Branching on each one would give the verifier a path for every
// combination of failures, which is 2^n for n arguments. So failures are not branched on: each
// helper's result is ORed into one register, whose sign the caller examines once per argument.
// A failed load yields zero, and whatever is computed from it is thrown away.
//
// Values are computed in R0, and pending operands are spilled to the stack. The larger subtree is
// evaluated first, so stack use grows with the logarithm of a tree's size.
#pragma once

#include "common/model/expr.h"
#include "common/model/trampoline.h"
#include "prologue/assembler.h"
#include "prologue/shared_reads.h"

namespace probec {

constexpr Reg context_register = R6; // struct pt_regs, or a tracepoint's record
constexpr Reg payload_register = R7;
constexpr Reg fault_register = R8; // negative once anything has failed

class ExprCompiler {
public:
    // `saved_at` is the payload offset of the words that Op::Saved reads. With a `trampoline`, the
    // registers are its words, and the context's address stands in for the stack pointer.
    ExprCompiler(Assembler& out, const Arch& arch, u64 saved_at,
                 const TrampolineContext* trampoline = nullptr)
        : out_(out), arch_(arch), saved_at_(saved_at), trampoline_(trampoline) {}

    // Leaves the value in R0. Clobbers R1 to R5.
    void compile(const Expr& tree);
    // Copies `size` bytes from the address in R0 to `base` + `offset`.
    void copy(Reg base, i64 offset, u64 size, Space space);
    // Copies `length` bytes from `address` to `offset` in the payload, but no more than `most`.
    void copy_at_most(const Expr& address, const Expr& length, i64 offset, u64 most, Space space);
    // Calls the kernel or the user read helper, as `space` requires. The source address is in R3.
    void read(Space space, bpf_func_id in_kernel, bpf_func_id in_user);
    // Copies a window to the stack, so that `compile` takes its loads from there.
    void share(const Window& window);
    // Forgets all stack slots. Call this when a new BPF subprogram begins.
    void leave_frame();
    // Whether `load` goes from a trampoline's pointer to a struct through members alone.
    [[nodiscard]] bool can_follow(const Expr& load) const;

private:
    struct Shared {
        Expr load;
        i64 value_at = 0;
        i64 fault_at = 0; // stack offset of a byte: 0xff if the load faulted, or else 0
    };

    void read_to_stack(const Expr& address, u64 size, Space space, i64 to);
    bool compile_leaf(const Expr& tree, Reg to);
    void look_up(Routine routine, u64 id);
    void compile_register(u64 number, Reg to);
    void follow(const Expr& tree);
    void compile_load(const Expr& load);
    void load_by_helper(const Expr& load);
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
    const TrampolineContext* trampoline_;
    size_t followed_ = 0;
    std::vector<Shared> shared_;
    std::vector<i64> slots_;
    size_t slots_in_use_ = 0;
};

} // namespace probec
