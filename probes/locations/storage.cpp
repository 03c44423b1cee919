#include "probes/locations/storage.h"

#include "common/base/reader.h"

#include <algorithm>

namespace probec {
namespace {

Expr shifted_right(Expr value, u64 bits) {
    return expr::binary(Op::ShiftRight, std::move(value), bits);
}

Expr read_memory(const Piece& piece) {
    const Expr first = expr::plus(piece.expression, piece.skipped_bits / 8);
    const u64 skipped = piece.skipped_bits % 8;
    const u64 size = (skipped + piece.bits + 7) / 8;
    Expr value = shifted_right(expr::load(first, std::min<u64>(size, 8), piece.space), skipped);
    if (size <= 8)
        return value;
    // A packed bitfield of 58 bits or more can touch a ninth byte.
    const Expr last = expr::load(expr::plus(first, 8), 1, piece.space);
    return expr::binary(Op::Or, value, expr::binary(Op::ShiftLeft, last, 64 - skipped));
}

Reading read_piece(const Piece& piece) {
    switch (piece.kind) {
    case Piece::Kind::Missing: return {nullptr, piece.reason};
    case Piece::Kind::Pointer: return {nullptr, Reason::ImplicitPointer};
    case Piece::Kind::Memory: return {expr::extend(read_memory(piece), piece.bits, false)};
    case Piece::Kind::Value: break;
    }
    if (piece.skipped_bits + piece.bits > 64)
        return {nullptr, Reason::OnlyLowBits};
    return {expr::extend(shifted_right(piece.expression, piece.skipped_bits), piece.bits, false)};
}

} // namespace

Storage missing(Reason reason) {
    return {Piece{.reason = std::move(reason)}};
}

Storage value_storage(Expr value) {
    return {Piece{.kind = Piece::Kind::Value, .expression = std::move(value)}};
}

Storage memory_storage(Expr address, Space space) {
    return {Piece{.kind = Piece::Kind::Memory, .expression = std::move(address), .space = space}};
}

Storage bytes_storage(Bytes bytes) {
    Storage storage;
    for (Reader reader(bytes, "a constant"); !reader.done();) {
        const size_t size = std::min<size_t>(reader.left(), 8);
        storage.push_back({.kind = Piece::Kind::Value,
                           .bits = size * 8,
                           .expression = expr::constant(reader.number(size))});
    }
    return storage;
}

Storage slice(const Storage& storage, u64 bit_offset, u64 bits) {
    Storage part;
    for (Piece piece : storage) {
        if (bits == 0)
            break;
        if (bit_offset >= piece.bits) {
            bit_offset -= piece.bits;
            continue;
        }
        piece.skipped_bits += bit_offset;
        if (piece.bits != Piece::all_the_rest)
            piece.bits -= bit_offset;
        piece.bits = std::min(piece.bits, bits);
        bits -= piece.bits;
        bit_offset = 0;
        part.push_back(std::move(piece));
    }
    if (bits != 0)
        part.push_back({.bits = bits, .reason = Reason::OptimisedOut});
    return part;
}

Reading read_bits(const Storage& storage, u64 bits) {
    Expr whole = expr::constant(0);
    u64 filled = 0;
    for (const Piece& piece : slice(storage, 0, bits)) {
        Reading part = read_piece(piece);
        if (!part.value)
            return part;
        whole = expr::binary(Op::Or, whole, expr::binary(Op::ShiftLeft, part.value, filled));
        filled += piece.bits;
    }
    return {whole};
}

Reading address_of(const Storage& storage) {
    if (storage.size() == 1 && storage[0].kind == Piece::Kind::Missing)
        return {nullptr, storage[0].reason};
    if (storage.size() != 1 || storage[0].kind != Piece::Kind::Memory ||
        storage[0].skipped_bits % 8 != 0)
        return {nullptr, Reason::NoAddress};
    return {expr::plus(storage[0].expression, storage[0].skipped_bits / 8)};
}

Storage dereference(const Storage& pointer, i64 offset, Space space) {
    const Storage word = slice(pointer, 0, 64);
    if (word.size() == 1 && word[0].kind == Piece::Kind::Pointer && word[0].skipped_bits == 0) {
        const u64 start = static_cast<u64>(word[0].pointee_offset) + static_cast<u64>(offset);
        if (start >= Piece::all_the_rest / 8)
            return missing(Reason::OutsideImplicitPointee);
        return slice(*word[0].pointee, start * 8);
    }
    const Reading address = read_bits(word, 64);
    if (!address.value)
        return missing(address.reason);
    return memory_storage(expr::plus(address.value, static_cast<u64>(offset)), space);
}

bool has_any_value(const Storage& storage) {
    return std::ranges::any_of(
        storage, [](const Piece& piece) { return piece.kind != Piece::Kind::Missing; });
}

bool are_same_value(const Storage& one, const Storage& other) {
    return one.size() == 1 && other.size() == 1 && one[0].kind == Piece::Kind::Value &&
           other[0].kind == Piece::Kind::Value && equal(one[0].expression, other[0].expression);
}

} // namespace probec
