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

// One case of a Rust enum. Its member is a struct with the case's name and fields.
struct EnumVariant {
    Member member;
    std::optional<u64> discriminant; // none for the case that all other values stand for
};

struct Variants {
    std::optional<Member> discriminant; // none if there is only one case
    std::vector<EnumVariant> cases;
};

// A C++ virtual base, whose offset is in the object's vtable, `slot` bytes before where that
// points.
struct VirtualBase {
    const Type* type = nullptr;
    u64 slot = 0;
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
    bool is_shuffled = false; // it counts as only declared, since DWARF may have its layout wrong
    bool is_in_cxx11_abi = false; // it is only declared, and is std::__cxx11::basic_string
    bool irregular = false;       // its layout does not determine how calls pass it
    bool has_variants = false;    // as a Rust enum: which members it has depends on a discriminant
    u64 count = 0;                // of an array; 0 if unknown
    const Type* target = nullptr;
    Lazy<std::vector<Member>> members;
    Lazy<std::vector<Enumerator>> enumerators;
    Lazy<Variants> variants;
    Lazy<std::vector<VirtualBase>> virtual_bases;

    [[nodiscard]] bool is_record() const { return kind == Kind::Struct || kind == Kind::Union; }
    [[nodiscard]] bool is_scalar() const { return kind >= Kind::Integer && kind <= Kind::Pointer; }
};

} // namespace probec
