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
    u64 value = 0; // sign-extended if the enum is signed
};

struct Field {
    std::string name; // empty for an anonymous struct or union
    u64 bit_offset = 0;
    u64 bit_size = 0; // 0 unless it is a bitfield
    ValueTypePtr type;
};

// The type of an argument, as far as printing needs it: no DWARF references, and no pointee types.
struct ValueType {
    enum class Kind : u8 {
        Integer,
        Hex,
        Bool,
        Enum,
        Float,
        Pointer,
        String,     // NUL-terminated; a string that fills the buffer was truncated
        Characters, // a char array, which need not hold a NUL
        Array,
        Struct,
    };

    // What text output adds to a number.
    enum class Style : u8 {
        Plain,
        Flags,  // the `enumerators` whose bits it has
        Choice, // the one of them that it equals
        Errno,
        Mode,
        Device,
        BigEndian,
        Ip, // for 4 or 16 bytes, which are shown only as the address
        // A Rust enum. Each field is a case, but for a last one without a name, the discriminant.
        // The `enumerators` have its value for each case, except the one for all other values.
        Variants,
        Counted, // an array whose first word is not an element, but the number of them
    };

    Kind kind = Kind::Integer;
    std::string name; // as C spells it
    u64 size = 0;
    u64 bits = 0; // a scalar's width
    bool is_signed = false;
    std::vector<Enumerator> enumerators;
    std::vector<Field> fields;
    ValueTypePtr element;
    bool points_to_code = false;
    // For a char array or a string: also print the bytes after the first NUL.
    bool shows_tail = false;
    Style style = Style::Plain;

    // Whether a handler gets a pointer to a copy, and not the value.
    [[nodiscard]] bool is_copied() const { return kind >= Kind::String || size > 8; }
};

} // namespace probec
