#include "common/model/expr.h"

#include "common/model/cookie.h"
#include <algorithm>
#include <bit>

namespace probec {
namespace {

constexpr u64 all_ones = ~u64{0};

Node node(Op op, u64 value, std::vector<Expr> operands = {}) {
    Node made;
    made.op = op;
    made.value = value;
    made.operands = std::move(operands);
    made.can_fail = op == Op::Fail || op == Op::Load || op == Op::Kept || op == Op::Section ||
                    op == Op::ThreadPointer;
    if (op == Op::DivideSigned || op == Op::DivideUnsigned || op == Op::ModuloUnsigned)
        made.can_fail = constant_of(made.operands[1]).value_or(0) == 0;
    for (const Expr& operand : made.operands) {
        made.weight = std::min(made.weight + operand->weight, u64{1} << 32);
        made.can_fail |= operand->can_fail;
    }
    return made;
}

Expr share(Node made) {
    return std::make_shared<const Node>(std::move(made));
}

u64 mixed(u64 hash, u64 word) {
    constexpr u64 odd_multiplier = 0x9e3779b97f4a7c15;
    return std::rotl((hash ^ word) * odd_multiplier, 29);
}

u64 mixed(u64 hash, const std::string& text) {
    for (const char c : text)
        hash = mixed(hash, static_cast<u8>(c));
    return hash;
}

u64 mixed(u64 hash, const Node& tree) {
    hash = mixed(mixed(mixed(hash, (static_cast<u64>(tree.op) * 2) + tree.is_signed), tree.value),
                 tree.base);
    for (const Expr& operand : tree.operands)
        hash = mixed(hash, *operand);
    return hash;
}

bool commutes(Op op) {
    return op == Op::Add || op == Op::Multiply || op == Op::And || op == Op::Or || op == Op::Xor ||
           op == Op::Equal || op == Op::NotEqual;
}

bool is_identity(Op op, u64 right) {
    switch (op) {
    case Op::Add:
    case Op::Or:
    case Op::Xor:
    case Op::ShiftLeft:
    case Op::ShiftRight:
    case Op::ShiftRightSigned: return right == 0;
    case Op::Multiply:
    case Op::DivideSigned:
    case Op::DivideUnsigned: return right == 1;
    case Op::And: return right == all_ones;
    default: return false;
    }
}

// How many low bits of `value` can be set.
u64 significant_bits(const Expr& value) {
    switch (value->op) {
    case Op::Load: return value->value * 8;
    case Op::Extend: return value->is_signed ? 64 : value->value;
    case Op::Equal:
    case Op::NotEqual:
    case Op::LessSigned:
    case Op::LessUnsigned: return 1;
    default: return 64;
    }
}

// Returns null if `left op right` has no simpler form.
Expr simplify(Op op, const Expr& left, u64 right) {
    if (is_identity(op, right))
        return left;
    if (op == Op::Subtract)
        return expr::plus(left, -right);
    if (op == Op::Add && left->op == Op::Address)
        return expr::address({left->base, left->value + right});
    if (op == Op::Add && left->op == Op::Add)
        if (const auto inner = constant_of(left->operands[1]))
            return expr::plus(left->operands[0], *inner + right);
    if (op == Op::And && right != 0 && std::has_single_bit(right + 1))
        return expr::extend(left, static_cast<u64>(std::popcount(right)), false);
    if (op == Op::NotEqual && right == 0 && significant_bits(left) == 1)
        return left;
    if ((op == Op::ShiftLeft || op == Op::ShiftRight) && right >= 64)
        return expr::binary(Op::And, left, 0);
    if (op == Op::ShiftRightSigned && right >= 64)
        return expr::binary(op, left, 63);
    return nullptr;
}

} // namespace

std::optional<u64> fold(Op op, u64 a, u64 b) {
    const auto signed_a = static_cast<i64>(a);
    const auto signed_b = static_cast<i64>(b);
    switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::DivideSigned:
        if (b == 0)
            return std::nullopt;
        return signed_b == -1 ? -a : static_cast<u64>(signed_a / signed_b);
    case Op::DivideUnsigned: return b == 0 ? std::nullopt : std::optional(a / b);
    case Op::ModuloUnsigned: return b == 0 ? std::nullopt : std::optional(a % b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::ShiftLeft: return b >= 64 ? 0 : a << b;
    case Op::ShiftRight: return b >= 64 ? 0 : a >> b;
    case Op::ShiftRightSigned: return static_cast<u64>(signed_a >> std::min<u64>(b, 63));
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::LessSigned: return signed_a < signed_b;
    case Op::LessUnsigned: return a < b;
    default: return std::nullopt;
    }
}

namespace expr {

Expr constant(u64 value) {
    return share(node(Op::Constant, value));
}

Expr reg(u32 number) {
    return share(node(Op::Register, number));
}

Expr address(RelativeAddress where) {
    Node made = node(Op::Address, where.offset);
    made.base = std::move(where.base);
    return share(std::move(made));
}

Expr cpu() {
    return share(node(Op::Cpu, 0));
}

Expr task() {
    return share(node(Op::Task, 0));
}

Expr time() {
    return share(node(Op::Time, 0));
}

Expr saved(u64 index) {
    return share(node(Op::Saved, index));
}

Expr payload(u64 offset) {
    return share(node(Op::Payload, offset));
}

Expr context() {
    return share(node(Op::Context, 0));
}

Expr section(u64 id) {
    return share(node(Op::Section, id));
}

Expr thread_pointer() {
    return share(node(Op::ThreadPointer, 0));
}

// The ID is a hash of the keepers, so that sites that want the same word share them.
Expr kept(Expr frame, std::vector<Keeper> keepers, bool is_read_once) {
    u64 id = 0;
    for (const Keeper& keeper : keepers)
        id = mixed(mixed(mixed(id, keeper.attach_at.base), keeper.attach_at.offset), *keeper.value);
    Node made =
        node(Op::Kept, (id & ~u64{PROBEC_READ_ONCE}) | (is_read_once ? u64{PROBEC_READ_ONCE} : 0),
             {std::move(frame)});
    made.keepers = std::move(keepers);
    return share(std::move(made));
}

Expr failure() {
    return share(node(Op::Fail, 0));
}

Expr load(Expr from, u64 size, Space space) {
    Node made = node(Op::Load, size, {std::move(from)});
    made.space = space;
    return share(std::move(made));
}

Expr extend(Expr value, u64 bits, bool is_signed) {
    if (bits >= 64 || significant_bits(value) + is_signed <= bits)
        return value;
    if (bits == 0)
        return binary(Op::And, std::move(value), 0);
    if (const auto known = constant_of(value))
        return constant(extend_bits(*known, bits, is_signed));
    if (value->op == Op::Extend && value->value >= bits)
        return extend(value->operands[0], bits, is_signed);
    if (value->op == Op::Extend && value->is_signed && is_signed)
        return value;
    Node made = node(Op::Extend, bits, {std::move(value)});
    made.is_signed = is_signed;
    return share(std::move(made));
}

Expr select(Expr condition, Expr then, Expr otherwise) {
    if (const auto known = constant_of(condition))
        return *known != 0 ? then : otherwise;
    if (!condition->can_fail && equal(then, otherwise))
        return then;
    return share(
        node(Op::Select, 0, {std::move(condition), std::move(then), std::move(otherwise)}));
}

Expr binary(Op op, Expr left, Expr right) {
    const auto a = constant_of(left);
    const auto b = constant_of(right);
    if (a && b) {
        const auto folded = fold(op, *a, *b);
        return folded ? constant(*folded) : failure();
    }
    if (a && commutes(op))
        return binary(op, std::move(right), *a);
    if (b)
        if (Expr simpler = simplify(op, left, *b))
            return simpler;
    return share(node(op, 0, {std::move(left), std::move(right)}));
}

Expr binary(Op op, Expr left, u64 right) {
    return binary(op, std::move(left), constant(right));
}

Expr plus(Expr left, u64 right) {
    return binary(Op::Add, std::move(left), right);
}

Expr swap_bytes(const Expr& value, u64 size) {
    Expr swapped = constant(0);
    for (u64 at = 0; at < size * 8; at += 8)
        swapped = binary(Op::Or, swapped,
                         binary(Op::ShiftLeft, extend(binary(Op::ShiftRight, value, at), 8, false),
                                (size * 8) - 8 - at));
    return swapped;
}

Expr with_operands(const Node& like, std::vector<Expr> operands) {
    switch (like.op) {
    case Op::Load: return load(operands[0], like.value, like.space);
    case Op::Kept: return kept(operands[0], like.keepers, (like.value & PROBEC_READ_ONCE) != 0);
    case Op::Extend: return extend(operands[0], like.value, like.is_signed);
    case Op::Select: return select(operands[0], operands[1], operands[2]);
    default: return binary(like.op, operands[0], operands[1]);
    }
}

} // namespace expr

std::optional<u64> constant_of(const Expr& value) {
    return value->op == Op::Constant ? std::optional(value->value) : std::nullopt;
}

std::pair<Expr, u64> base_and_offset(const Expr& load) {
    const Expr& address = load->operands[0];
    if (const auto offset =
            address->op == Op::Add ? constant_of(address->operands[1]) : std::nullopt)
        return {address->operands[0], *offset};
    return {address, 0};
}

bool equal(const Expr& a, const Expr& b) {
    return a == b || (a->op == b->op && a->value == b->value && a->weight == b->weight &&
                      a->space == b->space && a->is_signed == b->is_signed && a->base == b->base &&
                      std::ranges::equal(a->operands, b->operands,
                                         [](const Expr& x, const Expr& y) { return equal(x, y); }));
}

Expr substitute(const Expr& tree, const std::function<std::optional<Expr>(const Node&)>& replace) {
    if (auto replacement = replace(*tree))
        return std::move(*replacement);
    std::vector<Expr> parts;
    for (const Expr& operand : tree->operands)
        if (!parts.emplace_back(substitute(operand, replace)))
            return nullptr;
    return parts == tree->operands ? tree : expr::with_operands(*tree, std::move(parts));
}

bool uses(const Expr& tree, Op op) {
    return tree->op == op ||
           std::ranges::any_of(tree->operands, [&](const Expr& part) { return uses(part, op); });
}

} // namespace probec
