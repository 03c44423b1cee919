#pragma once

#include "common/base/lazy.h"
#include "common/model/value_type.h"

namespace probec {

struct Type;

struct Member {
    std::string_view name; // empty for an anonymous member or a base class
    u64 bit_offset = 0;
    u64 bit_size = 0; // 0 unless it is a bitfield
    const Type* type = nullptr;
    bool is_base = false;
};

// A source type, from DWARF or BTF. Typedefs and qualifiers show only in its name.
struct Type {
    enum class Kind : u8 { Void, Integer, Bool, Enum, Float, Pointer, Array, Struct, Union, Code };

    Kind kind = Kind::Void;
    std::string name = "void";
    std::string tag; // of a struct or union
    u64 size = 0;
    bool is_signed = false;
    bool is_character = false;
    bool is_long_long = false; // printf tells it from long
    bool is_reference = false;
    bool is_raw = false; // bits of unknown meaning, shown in hex
    bool only_declared = false;
    bool irregular = false;    // its layout does not determine how calls pass it
    bool has_variants = false; // as a Rust enum: which members it has depends on a discriminant
    u64 count = 0;             // of an array; 0 if unknown
    const Type* target = nullptr;
    Lazy<std::vector<Member>> members;
    Lazy<std::vector<Enumerator>> enumerators;

    [[nodiscard]] bool is_record() const { return kind == Kind::Struct || kind == Kind::Union; }
    [[nodiscard]] bool is_scalar() const { return kind >= Kind::Integer && kind <= Kind::Pointer; }
};

} // namespace probec
