// A switch on a processor such as arm64, where no one instruction names the jump table:
//
//     cmp w0, #LAST; b.hi default
//     adrp x1, table; add x1, x1, :lo12:table; ldrb w1, [x1, w0, uxtw]
//     adr x0, base; add x1, x0, w1, sxtb #2; br x1
//
// The instructions are read backwards from the jump, into a tree of the table's entry.
#include "probes/code/flow.h"

#include "common/base/reader.h"

#include <algorithm>

namespace probec {
namespace {

constexpr u64 most_cases = 4096;

// The first node of `tree` that is an `op`, or null.
Expr find_node(const Expr& tree, Op op) {
    if (!tree || tree->op == op)
        return tree;
    for (const Expr& operand : tree->operands)
        if (Expr found = find_node(operand, op))
            return found;
    return nullptr;
}

Expr with_each(const Expr& tree, Op op, const Expr& value) {
    return substitute(tree, [&](const Node& node) {
        return node.op == op ? std::optional(value) : std::nullopt;
    });
}

} // namespace

// What the instruction writes to a register, or null.
Expr Flow::assigned_by(Index at, u32 number) const {
    if (const Effects own = effects(at); own.makes_address)
        return expr::constant(own.refers_to);
    for (const Assignment& one :
         arch_.code.assignments(code_.bytes_at(instructions_[at].address), Space::Kernel))
        if (one.number == number)
            return one.value;
    return nullptr;
}

// `tree` with each register replaced that holds an address before `at`.
Expr Flow::with_constants(const Expr& tree, Index at, int depth) const {
    constexpr int deepest = 3;
    return substitute(tree, [&](const Node& node) -> std::optional<Expr> {
        if (node.op != Op::Register || depth == deepest)
            return std::nullopt;
        const auto number = static_cast<u32>(node.value);
        std::set<std::optional<u64>> values;
        for (const Index writer : writers_of(number, at)) {
            const Expr assigned = assigned_by(writer, number);
            values.insert(assigned ? constant_of(with_constants(assigned, writer, depth + 1))
                                   : std::nullopt);
        }
        const std::optional<u64> value = values.size() == 1 ? *values.begin() : std::nullopt;
        return value && (depth != 0 || code_.section_at(*value) != nullptr)
                   ? std::optional(expr::constant(*value))
                   : std::nullopt;
    });
}

// How many values the bounds check before `load` lets the register `index` have, or most_cases.
u64 Flow::cases_before(Index load, const Expr& index) const {
    constexpr int furthest = 32;
    Expr checked = index;
    Expr condition;
    Index at = load;
    for (int step = 0; step < furthest && at != entry_ && known_predecessors(at).size() == 1;
         step++) {
        at = known_predecessors(at)[0];
        const Semantics own = arch_.code.semantics(code_.bytes_at(instructions_[at].address));
        if (instructions_[at].kind == Instruction::Kind::Branch) {
            if (condition || own.comparison)
                break;
            condition = own.condition;
        } else if (condition && changes_register(arch_.code.flags_register, at)) {
            if (!own.comparison || !equal(own.comparison->left, checked))
                break;
            const u64 last = constant_of(own.comparison->right).value_or(most_cases);
            const auto outcome = [&](u64 value) {
                return constant_of(with_each(
                    condition, Op::Register,
                    expr::constant(arch_.code.flags_after(*own.comparison, value, last))));
            };
            const bool is_bound = last < most_cases && outcome(0) == outcome(last) &&
                                  outcome(last) != outcome(last + 1);
            return is_bound ? last + 1 : most_cases;
        } else if (const auto number = static_cast<u32>(checked->value);
                   changes_register(number, at)) {
            const Expr copied = assigned_by(at, number);
            checked = copied && copied->op == Op::Extend ? copied->operands[0] : copied;
            if (!checked || checked->op != Op::Register)
                break;
        }
    }
    return most_cases;
}

// Empty if the jump is not seen to go through a table. Without a bounds check, the table is taken
// to go on for as long as its entries lead into the function.
std::vector<u64> Flow::computed_targets(Index jump) const {
    Expr target = arch_.code.semantics(code_.bytes_at(instructions_[jump].address)).target;
    Index at = jump;
    for (int step = 0; step < 3 && target && !uses(target, Op::Load); step++) {
        const Expr unknown = find_node(target, Op::Register);
        const auto number = static_cast<u32>(unknown ? unknown->value : 0);
        const std::set<Index> writers = unknown ? writers_of(number, at) : std::set<Index>{};
        const Expr assigned = writers.size() == 1 ? assigned_by(*writers.begin(), number) : nullptr;
        if (!assigned)
            return {};
        at = *writers.begin();
        target = with_each(target, Op::Register, with_constants(assigned, at));
    }
    const Expr entry = find_node(target, Op::Load);
    const Expr index = entry ? find_node(entry, Op::Register) : nullptr;
    const auto table =
        index ? constant_of(with_each(entry->operands[0], Op::Register, expr::constant(0)))
              : std::nullopt;
    std::vector<u64> targets;
    const u64 cases = table ? cases_before(at, index) : 0;
    for (Reader entries(code_.bytes_at(table.value_or(0)), "a jump table");
         targets.size() < cases && entries.left() >= entry->value;) {
        const auto one =
            constant_of(with_each(target, Op::Load, expr::constant(entries.number(entry->value))));
        if (!one || !index_of(*one))
            break;
        targets.push_back(*one);
    }
    return targets;
}

// Each new edge may show another table's address on its way to a jump.
void Flow::add_computed_jumps() {
    std::set<Index> open;
    for (Index at = 0; at < instructions_.size(); at++)
        if (instructions_[at].kind == Instruction::Kind::IndirectJump)
            open.insert(at);
    const auto add = [&](Index jump) {
        std::set<u64> targets;
        for (const u64 target : computed_targets(jump))
            if (targets.insert(target).second)
                add_jump(jump, target);
            else
                shared_cases_.insert(target);
        return !targets.empty();
    };
    while (std::erase_if(open, add) != 0) {
    }
    may_tail_call_ |= !open.empty();
    // A jump that adds something to an address in the function is a switch whose cases are unknown.
    for (const Index jump : open)
        for (Index at = std::max(jump, 4U) - 4; at < jump; at++)
            if (const Effects own = effects(at);
                own.makes_address && own.refers_to % 4096 != 0 && index_of(own.refers_to))
                complete_ = false;
}

} // namespace probec
