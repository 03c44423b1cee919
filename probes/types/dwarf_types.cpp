#include "probes/types/dwarf_types.h"

#include "common/base/fd.h"
#include "common/base/reader.h"

#include <algorithm>
#include <cstring>

namespace probec {
namespace {

constexpr int deepest_dwarf_type = 64;

std::string tagged_name(const char* keyword, Die die) {
    const std::string name = name_of(die);
    return keyword + (name.empty() ? "{...}" : name);
}

Type base_type(Die die) {
    Type type{.kind = Type::Kind::Integer,
              .name = name_of(die),
              .size = number_of(die, DW_AT_byte_size).value_or(0)};
    switch (number_of(die, DW_AT_encoding).value_or(0)) {
    case DW_ATE_boolean: type.kind = Type::Kind::Bool; break;
    case DW_ATE_float: type.kind = Type::Kind::Float; break;
    case DW_ATE_signed:
    case DW_ATE_signed_char: type.is_signed = true; break;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF: break;
    default:
        type.kind = Type::Kind::Void; // complex and decimal numbers are shown as their bits
        type.irregular = true;
    }
    type.is_character = type.name == "char";
    type.is_long_long = type.name.starts_with("long long");
    return type;
}

// Nothing for a virtual base, whose offset is computed at run time.
std::optional<u64> byte_offset(Die member) {
    const auto attribute = own_attribute(member, DW_AT_data_member_location);
    if (!attribute)
        return 0;
    if (!is_block(*attribute))
        return number_of(member, DW_AT_data_member_location);
    Reader reader(block_of(*attribute), "a member's location");
    if (reader.byte() != DW_OP_plus_uconst)
        return std::nullopt;
    const u64 offset = reader.uleb();
    return reader.done() ? std::optional(offset) : std::nullopt;
}

// C++ passes a class by reference if copying it runs code. Only Clang records that, in
// DW_AT_calling_convention, so otherwise any class with a method or a virtual base is suspect.
bool may_be_passed_by_reference(Die die) {
    if (const auto convention = number_of(die, DW_AT_calling_convention))
        return convention != DW_CC_pass_by_value;
    for (const Die child : Children(die))
        if (tag_of(child) == DW_TAG_subprogram || has_own(child, DW_AT_virtuality))
            return true;
    return false;
}

// libstdc++ has two classes with the name, and the older one is a lone pointer.
bool is_string_of_cxx11(Die die) {
    Die* scopes = nullptr;
    const int count = std::string_view(name_of(die)).starts_with("basic_string<")
                          ? dwarf_getscopes_die(&die, &scopes)
                          : 0;
    const Handle<Die, free> owner(count > 0 ? scopes : nullptr);
    return count > 1 && name_of(scopes[1]) == std::string_view("__cxx11");
}

// Detects a Rust enum, whose members are all inside its DW_TAG_variant_part.
bool has_variant_part(Die die) {
    for (const Die child : Children(die))
        if (tag_of(child) == DW_TAG_variant_part || tag_of(child) == DW_TAG_member)
            return tag_of(child) == DW_TAG_variant_part;
    return false;
}

// DWARF does not say which structs the plugin chose. It leaves those of the user API alone.
bool may_be_shuffled(Die die) {
    Die root;
    if (tag_of(die) != DW_TAG_structure_type ||
        dwarf_diecu(&die, &root, nullptr, nullptr) == nullptr || !shuffles_structs(root))
        return false;
    int members = 0;
    for (const Die child : Children(die))
        members += tag_of(child) == DW_TAG_member ? 1 : 0;
    const char* file = dwarf_decl_file(&die);
    return members > 1 && (file == nullptr || std::strstr(file, "/uapi/") == nullptr);
}

} // namespace

bool shuffles_structs(Die unit) {
    return std::strstr(string_of(unit, DW_AT_producer), "/randomize_layout_plugin") != nullptr;
}

const Type* DwarfTypes::type(Die die, int depth) {
    if (const auto known = converted_.find(die.addr); known != converted_.end())
        return known->second;
    const Type* made = depth < deepest_dwarf_type ? convert(die, depth) : void_;
    return converted_[die.addr] = made;
}

const Type* DwarfTypes::type_of(Die die, int depth) {
    const auto target = reference_of(die, DW_AT_type);
    return target ? type(*target, depth + 1) : void_;
}

const Type* DwarfTypes::convert(Die die, int depth) {
    if (const auto definition = reference_of(die, DW_AT_signature))
        return type(*definition, depth + 1);
    switch (tag_of(die)) {
    case DW_TAG_base_type: {
        Type plain = base_type(die);
        // A big-endian number is shown as its bytes.
        if (plain.size != 1 && number_of(die, DW_AT_endianity) == DW_END_big)
            return store_.array_of(store_.integer(1, false), plain.size);
        return store_.add(std::move(plain));
    }
    case DW_TAG_typedef: return store_.renamed(type_of(die, depth), name_of(die));
    case DW_TAG_const_type: return store_.qualified(type_of(die, depth), "const");
    case DW_TAG_volatile_type: return store_.qualified(type_of(die, depth), "volatile");
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type: return type_of(die, depth);
    case DW_TAG_unspecified_type: return store_.pointer_to(void_);
    case DW_TAG_pointer_type: return store_.pointer_to(type_of(die, depth));
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type: {
        Type reference = *store_.pointer_to(type_of(die, depth));
        reference.name = reference.target->name + " &";
        reference.is_reference = true;
        return store_.add(std::move(reference));
    }
    case DW_TAG_subroutine_type:
        return store_.add({.kind = Type::Kind::Code, .name = type_of(die, depth)->name + " ()"});
    case DW_TAG_array_type: return array(die, depth);
    case DW_TAG_enumeration_type: return enumeration(die, depth);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type: return record(die);
    default: return store_.add({.name = "?", .irregular = true});
    }
}

const Type* DwarfTypes::array(Die die, int depth) {
    std::vector<u64> counts;
    for (const Die child : Children(die)) {
        // A variable-length array's bound is not a constant, which gives a count of 0.
        const auto last = number_of(child, DW_AT_upper_bound);
        counts.push_back(number_of(child, DW_AT_count).value_or(last ? *last + 1 : 0));
    }
    if (counts.empty())
        counts.push_back(0);
    const Type* made = type_of(die, depth);
    for (; !counts.empty(); counts.pop_back())
        made = store_.array_of(made, counts.back() <= ~u32{0} ? counts.back() : 0);
    if (!has_own(die, DW_AT_GNU_vector))
        return made;
    Type vector = *made;
    vector.irregular = true;
    return store_.add(std::move(vector));
}

const Type* DwarfTypes::enumeration(Die die, int depth) {
    const Type* underlying = type_of(die, depth);
    Type made{.kind = Type::Kind::Enum,
              .name = tagged_name("enum ", die),
              .size = number_of(die, DW_AT_byte_size).value_or(underlying->size),
              .is_signed =
                  underlying->is_signed || number_of(die, DW_AT_encoding) == DW_ATE_signed};
    made.enumerators =
        Lazy<std::vector<Enumerator>>([die, bits = made.size * 8, is_signed = made.is_signed] {
            std::vector<Enumerator> all;
            for (const Die child : Children(die))
                if (const auto value = number_of(child, DW_AT_const_value))
                    all.push_back({name_of(child), extend_bits(*value, bits, is_signed)});
            return all;
        });
    return store_.add(std::move(made));
}

const Type* DwarfTypes::record(Die die) {
    if (may_be_shuffled(die))
        return store_.add({.kind = Type::Kind::Struct,
                           .name = tagged_name("struct ", die),
                           .tag = name_of(die),
                           .only_declared = true,
                           .is_shuffled = true});
    const bool is_union = tag_of(die) == DW_TAG_union_type;
    return store_.add({
        .kind = is_union ? Type::Kind::Union : Type::Kind::Struct,
        .name = tagged_name(is_union ? "union " : "struct ", die),
        .tag = name_of(die),
        .size = number_of(die, DW_AT_byte_size).value_or(0),
        .only_declared = has_own(die, DW_AT_declaration),
        .is_in_cxx11_abi = has_own(die, DW_AT_declaration) && is_string_of_cxx11(die),
        .irregular = number_of(die, DW_AT_alignment) > 8 || may_be_passed_by_reference(die),
        .has_variants = has_variant_part(die),
        .members = Lazy<std::vector<Member>>([this, die] { return members(die); }),
        .variants = Lazy<Variants>([this, die] { return variants(die); }),
        .virtual_bases = Lazy<std::vector<VirtualBase>>([this, die] { return virtual_bases(die); }),
    });
}

// No cases unless each has one member, and a discriminant of at most 64 bits tells them apart.
Variants DwarfTypes::variants(Die die) {
    Variants made;
    for (const Die part : Children(die)) {
        if (tag_of(part) != DW_TAG_variant_part)
            continue;
        if (const auto tag = reference_of(part, DW_AT_discr))
            made.discriminant = Member{"", byte_offset(*tag).value_or(0) * 8, 0, type_of(*tag)};
        for (const Die variant : Children(part)) {
            if (tag_of(variant) != DW_TAG_variant)
                continue;
            const std::vector<Member> own = members(variant);
            const auto value = number_of(variant, DW_AT_discr_value);
            if (own.size() != 1 || has_own(variant, DW_AT_discr_list) ||
                (!value && has_own(variant, DW_AT_discr_value)))
                return {};
            made.cases.push_back({own[0], value});
        }
    }
    const u64 size = made.discriminant ? made.discriminant->type->size : 0;
    return (size != 0 && size <= sizeof(u64)) || (!made.discriminant && made.cases.size() == 1)
               ? made
               : Variants{};
}

// The Itanium ABI's location for one is: dup, deref, a constant, minus, deref, plus.
std::vector<VirtualBase> DwarfTypes::virtual_bases(Die die) {
    std::vector<VirtualBase> all;
    for (const Die child : Children(die)) {
        const auto location = own_attribute(child, DW_AT_data_member_location);
        if (tag_of(child) != DW_TAG_inheritance || !location || !is_block(*location))
            continue;
        Reader reader(block_of(*location), "a base class's location");
        if (reader.byte() != DW_OP_dup || reader.byte() != DW_OP_deref)
            continue;
        const u8 form = reader.byte();
        const u64 slot = form >= DW_OP_lit0 && form <= DW_OP_lit31 ? form - u64{DW_OP_lit0}
                         : form == DW_OP_constu                    ? reader.uleb()
                         : form == DW_OP_const1u                   ? reader.byte()
                         : form == DW_OP_const2u                   ? reader.read<u16>()
                                                                   : 0;
        constexpr u8 rest[] = {DW_OP_minus, DW_OP_deref, DW_OP_plus};
        if (slot != 0 && std::ranges::equal(reader.take(reader.left()), rest))
            all.push_back({type_of(child), slot});
    }
    return all;
}

std::vector<Member> DwarfTypes::members(Die die) {
    std::vector<Member> all;
    for (const Die child : Children(die)) {
        const int tag = tag_of(child);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            has_own(child, DW_AT_declaration))
            continue;
        const auto offset = byte_offset(child);
        if (!offset)
            continue;
        Member member{name_of(child), *offset * 8, number_of(child, DW_AT_bit_size).value_or(0),
                      type_of(child), tag == DW_TAG_inheritance};
        member.bit_offset += number_of(child, DW_AT_data_bit_offset).value_or(0);
        // DW_AT_bit_offset, from before DWARF 5, counts from the high end of the storage unit.
        if (const auto from_top = number_of(child, DW_AT_bit_offset))
            member.bit_offset +=
                (number_of(child, DW_AT_byte_size).value_or(member.type->size) * 8) - *from_top -
                member.bit_size;
        if (member.bit_size <= (member.type->kind == Type::Kind::Array ? 0 : 64))
            all.push_back(member);
    }
    return all;
}

} // namespace probec
