// The types with which an architecture describes its calling convention (ABI).
#pragma once

#include "common/base/ints.h"

#include <optional>
#include <utility>
#include <vector>

namespace probec {

// The properties of a type that decide how the ABI passes it.
struct ValueShape {
    u64 size = 0;
    bool irregular = false; // a type that the rules here do not cover, such as a vector
    bool misaligned = false;
    u64 alignment = 1;
    bool word_has_integer[2] = {false, false};
    bool word_has_float[2] = {false, false};
    size_t floats = 0; // scalar members: floating-point ones, then the rest
    size_t others = 0;
    u64 float_size = 0; // of each floating-point member; ~0 if they differ
};

// The argument registers that earlier arguments have not taken.
struct FreeRegisters {
    std::span<const u32> integers;
    size_t floats = 8;

    u32 take() { return *std::exchange(integers, integers.subspan(1)).begin(); }
};

struct Passing {
    enum class Kind : u8 { Registers, FloatRegisters, Stack, Unknown };

    Kind kind = Kind::Unknown;
    std::vector<std::optional<u32>> words; // for Registers; nullopt for a floating-point word
    bool by_reference = false;             // the register or stack slot holds a copy's address
};

struct CallingConvention {
    Passing (*pass)(const ValueShape& value, FreeRegisters& free) = nullptr;
    bool (*needs_memory)(const ValueShape& value) = nullptr;
    // A result returned in memory has its address passed in the first argument register, and that
    // address is also the return value.
    bool result_address_is_argument = false;
};

} // namespace probec
