#pragma once

#include "common/model/site.h"

namespace probec {

struct Piece;

// Where the bits of an object are, lowest first. The optimiser may have spread one object over
// registers, memory and constants, and dropped parts of it.
using Storage = std::vector<Piece>;

struct Piece {
    enum class Kind : u8 {
        Missing, // for `reason`
        Value,   // the 64 bits of `expression`
        Memory,  // at the address `expression` in `space`
        Pointer, // DW_OP_implicit_pointer: to `pointee` plus `pointee_offset` bytes
    };
    static constexpr u64 all_the_rest = u64{1} << 60;

    Kind kind = Kind::Missing;
    u64 bits = all_the_rest;
    u64 skipped_bits = 0; // where the piece starts within the value or the memory
    Expr expression;
    Space space = Space::Kernel;
    Reason reason;
    std::shared_ptr<const Storage> pointee;
    i64 pointee_offset = 0;
};

Storage missing(Reason reason);
Storage value_storage(Expr value);
Storage memory_storage(Expr address, Space space);
Storage bytes_storage(Bytes bytes);

bool has_any_value(const Storage& storage);
// Whether both are one and the same expression, and in no memory.
bool are_same_value(const Storage& one, const Storage& other);

// An expression, or else why there is none.
struct Reading {
    Expr value;
    Reason reason;
};

Storage slice(const Storage& storage, u64 bit_offset, u64 bits = Piece::all_the_rest);
// The first `bits` of `storage`, at most 64, zero-extended.
Reading read_bits(const Storage& storage, u64 bits);
// The object's address, if it is in memory in one piece.
Reading address_of(const Storage& storage);
// The storage of what `pointer` points at, plus `offset` bytes.
Storage dereference(const Storage& pointer, i64 offset, Space space);

} // namespace probec
