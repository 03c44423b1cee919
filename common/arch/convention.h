// The terms in which a processor describes its calling convention.
#pragma once

#include "common/base/ints.h"

#include <optional>
#include <utility>
#include <vector>

namespace probec {

// What decides how a value of some type is passed.
struct ValueShape {
    u64 size = 0;
    bool irregular = false; // a type that the rules here do not cover, such as a vector
    bool misaligned = false;
    u64 alignment = 1;
    bool word_has_integer[2] = {false, false};
    bool word_has_float[2] = {false, false};
    size_t floats = 0; // scalar members of each kind
    size_t others = 0;
    u64 float_size = 0; // ~0 where they differ
};

// The registers that are left for a call's remaining values.
struct FreeRegisters {
    std::span<const u32> integers;
    size_t floats = 8;

    u32 take() { return *std::exchange(integers, integers.subspan(1)).begin(); }
};

struct Passing {
    enum class Kind : u8 { Registers, FloatRegisters, Stack, Unknown };

    Kind kind = Kind::Unknown;
    std::vector<std::optional<u32>> words; // for Registers; nothing for a floating-point one
    bool by_reference = false;             // the register or stack slot holds a copy's address
};

struct CallingConvention {
    Passing (*pass)(const ValueShape& value, FreeRegisters& free) = nullptr;
    bool (*needs_memory)(const ValueShape& value) = nullptr;
    // The address of a result in memory takes the first argument register, and is also returned.
    bool result_address_is_argument = false;
};

} // namespace probec
