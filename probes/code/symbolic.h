// Runs instructions symbolically, to carry a location from one address to an earlier one.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// What one instruction does to the registers.
class InstructionStep {
public:
    InstructionStep(const Function& function, Flow::Index at);

    // False for a call, and for an instruction that may fault or that the kernel may replace.
    [[nodiscard]] bool is_known() const { return is_known_; }
    [[nodiscard]] bool writes_memory() const { return writes_memory_; }
    // `tree`, which is for the state after the instruction, in terms of the state before it. Null
    // if that cannot be said.
    [[nodiscard]] Expr before(const Expr& tree) const;

private:
    bool is_known_ = false;
    bool writes_memory_ = false;
    u64 written_ = 0;
    std::vector<Assignment> assigned_;
};

// `tree` with `value` in place of a register.
Expr with_register(const Expr& tree, u32 number, const Expr& value);
std::vector<Expr> loads_in(const Expr& tree);
bool loads_beyond_the_stack(const Expr& tree, const Arch& arch);

} // namespace probec
