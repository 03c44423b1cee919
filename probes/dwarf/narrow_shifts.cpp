#include "probes/dwarf/narrow_shifts.h"

#include <algorithm>
#include <bit>

namespace probec {
namespace {

// What the rest of a formula does with one of its parts.
struct Use {
    u64 bits = 64;  // the low ones that bear on the result
    u64 width = 64; // the least that the part can have been computed in
};

// The fewest bits in which GCC can have computed it. An extension at least doubles them.
u64 least_width(const Expr& tree) {
    const u64 count =
        tree->operands.size() == 2 ? constant_of(tree->operands[1]).value_or(0) % 64 : 0;
    u64 width = 8;
    switch (tree->op) {
    case Op::Constant: return tree->value != extend_bits(tree->value, 32, true) ? 64 : width;
    case Op::Address: return 64;
    case Op::Load: return std::min<u64>(tree->value * 16, 64);
    case Op::Extend:
        return std::has_single_bit(tree->value) ? std::max(tree->value * 2, width) : width;
    case Op::Kept:
    case Op::Select: return width;
    case Op::ShiftRightSigned:
        if (const Node& left = *tree->operands[0];
            count >= 32 && left.op == Op::ShiftLeft && constant_of(left.operands[1]) == count)
            return std::bit_ceil((64 - count) * 2);
        [[fallthrough]];
    case Op::ShiftLeft:
    case Op::ShiftRight: return std::max(std::bit_ceil(count + 1), least_width(tree->operands[0]));
    default:
        for (const Expr& operand : tree->operands)
            width = std::max(width, least_width(operand));
        return width;
    }
}

Use use_of_operand(const Node& tree, size_t index, Use use) {
    const auto right_or = [&](u64 unknown) {
        return constant_of(tree.operands[1]).value_or(unknown);
    };
    switch (tree.op) {
    case Op::Extend: return {std::min(use.bits, tree.value), std::max<u64>(tree.value, 8)};
    case Op::And: return {std::min<u64>(use.bits, std::bit_width(right_or(~u64{0}))), use.width};
    case Op::Add:
    case Op::Subtract:
    case Op::Multiply:
    case Op::Or:
    case Op::Xor: return use;
    case Op::Select: return index == 0 ? Use{} : use;
    case Op::ShiftLeft:
        // One of 32 bits or more begins a sign extension, or a comparison of narrow numbers.
        if (const u64 count = right_or(0); count >= 32 && count < 64)
            return {64 - count, std::max<u64>(64 - count, 8)};
        return index == 0 ? use : Use{};
    case Op::ShiftRight:
    case Op::ShiftRightSigned:
        return index == 0 ? Use{std::min<u64>(use.bits + right_or(64), 64), use.width} : Use{};
    default: return {};
    }
}

Expr checked(const Expr& tree, Use use) {
    if ((!uses(tree, Op::ShiftRight) && !uses(tree, Op::ShiftRightSigned)) || tree->op == Op::Kept)
        return tree;
    std::vector<Expr> operands = tree->operands;
    for (size_t i = 0; i < operands.size(); i++)
        operands[i] = checked(operands[i], use_of_operand(*tree, i, use));
    Expr result = expr::with_operands(*tree, operands);
    // A signed shift by 32 bits or more is of all 64.
    const bool is_signed =
        tree->op == Op::ShiftRightSigned && constant_of(operands[1]).value_or(0) < 32;
    if (tree->op != Op::ShiftRight && !is_signed)
        return result;
    const u64 narrowest = std::max(std::bit_ceil(use.width), least_width(tree));
    const u64 used = use_of_operand(*tree, 0, use).bits;
    const Expr& shifted = tree->operands[0];
    if (used <= narrowest || expr::extend(shifted, narrowest, is_signed) == shifted)
        return result;
    const Expr differing =
        is_signed ? expr::binary(Op::Xor, shifted, expr::extend(shifted, narrowest, true))
                  : shifted;
    const Expr upper_bits =
        expr::binary(Op::ShiftRight, expr::extend(differing, used, false), narrowest);
    return expr::select(upper_bits, expr::failure(), result);
}

} // namespace

Expr with_checked_shifts(const Expr& formula, u64 bits) {
    return checked(formula, {bits, bits});
}

} // namespace probec
