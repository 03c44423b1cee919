#include "probes/code/symbolic.h"

#include <algorithm>

namespace probec {

InstructionStep::InstructionStep(const Function& function, Flow::Index at) {
    const Image& image = function.image;
    const Instruction& instruction = function.flow().instructions()[at];
    const KernelTables& tables = image.tables();
    const bool is_ftrace_call = tables.is_ftrace_call(instruction.address);
    is_known_ = (instruction.kind != Instruction::Kind::Call || is_ftrace_call) &&
                !tables.is_alternative(instruction.address) &&
                !std::ranges::binary_search(tables.hidden_flow().fixups, instruction.address, {},
                                            &HiddenFlow::Edge::first);
    if (is_ftrace_call)
        return;
    const Effects effects = function.flow().effects(at);
    written_ = effects.writes;
    writes_memory_ = effects.stores || (written_ >> image.arch().stack_pointer & 1) != 0;
    assigned_ =
        image.arch().code.assignments(image.code()->bytes_at(instruction.address), image.space());
    // A probe must not repeat the code's own load: it may be from a device, or race with a store.
    std::erase_if(assigned_, [&](const Assignment& one) {
        return loads_beyond_the_stack(one.value, image.arch());
    });
}

Expr InstructionStep::before(const Expr& tree) const {
    if (!is_known_ || (writes_memory_ && uses(tree, Op::Load)))
        return nullptr;
    return substitute(tree, [&](const Node& node) -> std::optional<Expr> {
        if (node.op != Op::Register || (written_ >> node.value & 1) == 0)
            return std::nullopt;
        const auto found = std::ranges::find(assigned_, node.value, &Assignment::number);
        return found != assigned_.end() ? found->value : nullptr;
    });
}

Expr with_register(const Expr& tree, u32 number, const Expr& value) {
    return substitute(tree, [&](const Node& node) {
        return node.op == Op::Register && node.value == number ? std::optional(value)
                                                               : std::nullopt;
    });
}

std::vector<Expr> loads_in(const Expr& tree) {
    std::vector<Expr> loads;
    if (tree->op == Op::Load)
        loads.push_back(tree);
    for (const Expr& operand : tree->operands)
        std::ranges::move(loads_in(operand), std::back_inserter(loads));
    return loads;
}

bool loads_beyond_the_stack(const Expr& tree, const Arch& arch) {
    if (tree->op != Op::Load)
        return std::ranges::any_of(
            tree->operands, [&](const Expr& one) { return loads_beyond_the_stack(one, arch); });
    const Expr& address = tree->operands[0];
    const Expr& base = address->op == Op::Add ? address->operands[0] : address;
    return base->op != Op::Register || base->value != arch.stack_pointer;
}

} // namespace probec
