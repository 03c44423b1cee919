#pragma once

#include "common/base/ints.h"

#include <memory>
#include <string>
#include <vector>

namespace probec {

struct ValueType;
using ValueTypePtr = std::shared_ptr<const ValueType>;

struct Enumerator {
    std::string name;
    u64 value = 0; // extended as its enum is
};

struct Field {
    std::string name; // empty for an anonymous struct or union
    u64 bit_offset = 0;
    u64 bit_size = 0; // 0 unless it is a bitfield
    ValueTypePtr type;
};

// What it takes to print an argument. It needs no debug info, and does not follow pointers.
struct ValueType {
    enum class Kind : u8 {
        Integer,
        Hex,
        Bool,
        Enum,
        Float,
        Pointer,
        String,     // a copy with a NUL; one that fills the copy was cut
        Characters, // a char array, which need not hold a NUL
        Array,
        Struct,
    };

    Kind kind = Kind::Integer;
    std::string name; // as C spells it
    u64 size = 0;
    u64 bits = 0; // of a scalar: its width
    bool is_signed = false;
    std::vector<Enumerator> enumerators;
    std::vector<Field> fields;
    ValueTypePtr element;
    bool points_to_code = false;
    bool shows_tail = false; // of a char array: also what follows its first NUL

    // Whether a handler gets a pointer to a copy, and not the value.
    [[nodiscard]] bool is_copied() const { return kind >= Kind::String || size > 8; }
};

} // namespace probec
