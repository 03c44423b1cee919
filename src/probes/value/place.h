#pragma once

#include "model/site.h"

namespace probec {

struct Piece;

// Where the bits of an object are, lowest first. The optimiser may have spread one object over
// registers, memory and constants, and dropped parts of it.
using Place = std::vector<Piece>;

struct Piece {
    enum class Kind : u8 {
        Missing, // for `reason`
        Value,   // the 64 bits of `expression`
        Memory,  // at the address `expression` in `space`
        Pointer, // a pointer that was never computed, to `pointee` plus `pointee_offset` bytes
    };
    static constexpr u64 all_the_rest = u64{1} << 60;

    Kind kind = Kind::Missing;
    u64 bits = all_the_rest;
    u64 skipped_bits = 0; // of the value or the memory
    Expr expression;
    Space space = Space::Kernel;
    std::string reason;
    std::shared_ptr<const Place> pointee;
    i64 pointee_offset = 0;
};

namespace reasons {
constexpr const char* optimised_out = "optimised out";
constexpr const char* not_kept_here = "not kept at this address";
constexpr const char* floating_point = "in a floating-point register, which probes do not see";
} // namespace reasons

Place missing(std::string reason);
Place value_place(Expr value);
Place memory_place(Expr address, Space space);
Place bytes_place(Bytes bytes);

// An expression, or else why there is none.
struct Reading {
    Expr value;
    std::string reason;
};

Place slice(const Place& place, u64 bit_offset, u64 bits = Piece::all_the_rest);
// The first `bits` of `place`, at most 64, zero-extended.
Reading read_bits(const Place& place, u64 bits);
// The object's address, if it is in memory in one piece.
Reading address_of(const Place& place);
// What the pointer in `pointer` points at, `offset` bytes on.
Place dereference(const Place& pointer, i64 offset, Space space);

} // namespace probec
