#include "probes/locations/capture.h"

#include "common/model/limits.h"

#include <algorithm>

namespace probec {
namespace {

// Whether any bit of `bits`, counted from the start of `type`, is more than padding.
bool holds_data(const ValueType& type, Range bits) {
    if (type.kind != ValueType::Kind::Struct)
        return true;
    return std::ranges::any_of(type.fields, [&](const Field& field) {
        const u64 size = field.bit_size != 0 ? field.bit_size : field.type->size * 8;
        if (bits.end <= field.bit_offset || bits.begin >= field.bit_offset + size)
            return false;
        return holds_data(*field.type, {std::max(bits.begin, field.bit_offset) - field.bit_offset,
                                        bits.end - field.bit_offset});
    });
}

Storage with_zero_padding(const ValueType& type, Storage storage) {
    u64 at = 0;
    for (Piece& piece : storage) {
        if (piece.kind == Piece::Kind::Missing && !holds_data(type, {at, at + piece.bits}) &&
            piece.bits <= 64)
            piece = {
                .kind = Piece::Kind::Value, .bits = piece.bits, .expression = expr::constant(0)};
        at += piece.bits;
    }
    return storage;
}

void capture_copy(Argument& argument, const Storage& storage) {
    const u64 size = argument.type->size;
    const Storage whole = with_zero_padding(*argument.type, slice(storage, 0, size * 8));
    std::vector<Chunk> chunks;
    if (const Reading address = address_of(whole); address.value)
        chunks.push_back({0, size, address.value, whole[0].space});
    else
        for (u64 offset = 0; offset < size; offset += 8) {
            const u64 part = std::min<u64>(size - offset, 8);
            const Reading word = read_bits(slice(whole, offset * 8), part * 8);
            if (!word.value) {
                argument.reason = word.reason;
                argument.reason.is_partial = whole.size() > 1;
                return;
            }
            chunks.push_back({offset, part, word.value});
        }
    u64 weight = 0;
    for (const Chunk& chunk : chunks)
        weight += chunk.value->weight;
    if (weight > limits::expression_nodes)
        argument.reason = Reason::ExpressionTooLong;
    else
        argument.location = std::move(chunks);
}

} // namespace

bool uses_upper_bits(const Expr& tree, bool narrowed) {
    // A logical shift of a signed entry value is one of 32 bits, which would not shift in its sign.
    if (const Node* shifted = tree->op == Op::ShiftRight ? tree->operands[0].get() : nullptr;
        shifted != nullptr && narrowed && shifted->op == Op::Extend && shifted->is_signed &&
        shifted->operands[0]->op == Op::Kept)
        return true;
    if ((tree->op == Op::DivideSigned || tree->op == Op::ModuloUnsigned) && narrowed) {
        const Op dividend = tree->operands[0]->op;
        if (dividend != Op::Extend && dividend != Op::ShiftRightSigned &&
            dividend != Op::ShiftRight)
            return true;
    }
    if (tree->op == Op::ShiftRightSigned && narrowed &&
        constant_of(tree->operands[1]).value_or(0) < 32 && tree->operands[0]->op != Op::Extend &&
        tree->operands[0]->op != Op::ShiftLeft)
        return true;
    // DW_OP_abs tests the sign of a whole register, of which the variable is only a part.
    if (const Node* test = tree->op == Op::Select ? tree->operands[0].get() : nullptr;
        test != nullptr && narrowed && test->op == Op::LessSigned &&
        test->operands[0]->op != Op::Extend && equal(test->operands[0], tree->operands[2]))
        return true;
    narrowed =
        tree->op != Op::Load && (narrowed || tree->op == Op::Extend || tree->op == Op::ShiftLeft);
    return std::ranges::any_of(tree->operands,
                               [&](const Expr& part) { return uses_upper_bits(part, narrowed); });
}

Argument capture(const Type& type, const Storage& storage, u64 bit_size, bool is_from_dwarf) {
    Argument argument{.type = value_type_of(type)};
    if (holds_unknown_variants(type)) {
        argument.reason = Reason::EnumWithData;
        argument.reason.is_partial = !type.has_variants;
        return argument;
    }
    if (argument.type->is_copied()) {
        capture_copy(argument, storage);
        return argument;
    }
    if (bit_size != 0) {
        ValueType narrowed = *argument.type;
        narrowed.bits = bit_size;
        argument.type = std::make_shared<const ValueType>(std::move(narrowed));
    }
    const Reading value = read_bits(storage, argument.type->bits);
    if (!value.value)
        argument.reason = value.reason;
    else if (argument.type->bits == 0)
        argument.reason = Reason::UnknownType;
    else if (value.value->weight > limits::expression_nodes)
        argument.reason = Reason::ExpressionTooLong;
    else if (is_from_dwarf && uses_upper_bits(value.value))
        argument.reason = Reason::DoubtfulDivision;
    else
        argument.location = expr::extend(value.value, argument.type->bits, type.is_signed);
    return argument;
}

} // namespace probec
