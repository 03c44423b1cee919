#include "support/evaluate.h"

namespace probec::testing {

std::optional<u64> apply(Op op, u64 left, u64 right) {
    __extension__ using Wide = __int128;
    const Wide a = static_cast<i64>(left);
    const Wide b = static_cast<i64>(right);
    const u64 count = right < 64 ? right : 64;
    if (right == 0 &&
        (op == Op::DivideSigned || op == Op::DivideUnsigned || op == Op::ModuloUnsigned))
        return std::nullopt;
    switch (op) {
    case Op::Add: return left + right;
    case Op::Subtract: return left - right;
    case Op::Multiply: return left * right;
    case Op::DivideSigned: return static_cast<u64>(a / b);
    case Op::DivideUnsigned: return left / right;
    case Op::ModuloUnsigned: return left % right;
    case Op::And: return left & right;
    case Op::Or: return left | right;
    case Op::Xor: return left ^ right;
    case Op::ShiftLeft: return static_cast<u64>(Wide{left} << count);
    case Op::ShiftRight: return static_cast<u64>(Wide{left} >> count);
    case Op::ShiftRightSigned: return static_cast<u64>(a >> count);
    case Op::Equal: return left == right;
    case Op::NotEqual: return left != right;
    case Op::LessSigned: return a < b;
    default: return left < right;
    }
}

std::optional<u64> evaluate(const Expr& tree, const World& world) {
    switch (tree->op) {
    case Op::Constant:
    case Op::Address: return tree->value;
    case Op::Register: return world.reg(static_cast<u32>(tree->value));
    case Op::Cpu: return world.cpu;
    case Op::Saved: return world.saved.at(tree->value);
    case Op::Fail: return std::nullopt;
    default: break;
    }
    const auto first = evaluate(tree->operands[0], world);
    if (!first)
        return std::nullopt;
    if (tree->op == Op::Load)
        return world.load(*first, tree->value, tree->space);
    if (tree->op == Op::Kept)
        return world.kept(tree->value, *first);
    if (tree->op == Op::Extend)
        return extend_bits(*first, tree->value, tree->is_signed);
    if (tree->op == Op::Select)
        return evaluate(tree->operands[*first != 0 ? 1 : 2], world);
    const auto second = evaluate(tree->operands[1], world);
    return second ? apply(tree->op, *first, *second) : std::nullopt;
}

} // namespace probec::testing
