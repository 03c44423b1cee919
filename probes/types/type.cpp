#include "probes/types/type.h"

#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

// Only damaged debug info nests deeper.
constexpr int deepest_nesting = 32;

template <typename Visit>
void for_each_named_member(const Type& record, u64 base, int depth, Visit& visit) {
    for (Member member : *record.members) {
        member.bit_offset += base;
        if (!member.name.empty())
            visit(member);
    }
    for (const Member& member : *record.members)
        if (member.name.empty() && depth < deepest_nesting)
            for_each_named_member(*member.type, base + member.bit_offset, depth + 1, visit);
}

// A class's own member hides those of its bases.
std::vector<FoundMember> members_named(const Type& record, std::string_view name, int depth) {
    std::vector<FoundMember> inherited;
    for (const Member& member : *record.members) {
        if (member.name == name)
            return {{member}};
        if (!member.name.empty() || depth >= deepest_nesting)
            continue;
        for (FoundMember inner : members_named(*member.type, name, depth + 1)) {
            inner.member.bit_offset += member.bit_offset;
            if (!member.is_base)
                return {inner};
            inherited.push_back({inner.member, member.type->tag});
        }
    }
    return inherited;
}

void add_base_offsets(const Type& record, std::string_view tag, u64 at, int depth,
                      std::vector<u64>& offsets) {
    for (const Member& member : *record.members)
        if (member.is_base && member.type->tag == tag)
            offsets.push_back(at + member.bit_offset);
        else if (member.is_base && depth < deepest_nesting)
            add_base_offsets(*member.type, tag, at + member.bit_offset, depth + 1, offsets);
}

bool holds_unknown_variants(const Type& type, int depth) {
    if (depth >= deepest_nesting)
        return type.has_variants;
    if (type.has_variants)
        return type.variants->cases.empty() ||
               std::ranges::any_of(type.variants->cases, [&](const EnumVariant& one) {
                   return holds_unknown_variants(*one.member.type, depth + 1);
               });
    if (type.kind == Type::Kind::Array)
        return holds_unknown_variants(*type.target, depth + 1);
    return type.is_record() && std::ranges::any_of(*type.members, [&](const Member& member) {
               return holds_unknown_variants(*member.type, depth + 1);
           });
}

// A base class is flattened, unless a member's name would then appear twice; then it shows its tag.
std::string field_name(const Type& record, const Member& member) {
    if (!member.is_base)
        return std::string(member.name);
    const std::vector<std::string_view> all = member_names(record);
    return std::ranges::any_of(
               member_names(*member.type),
               [&](std::string_view name) { return std::ranges::count(all, name) > 1; })
               ? member.type->tag
               : "";
}

ValueTypePtr freeze(const Type& type, int depth);

void add_variants(ValueType& made, const Variants& variants, int depth) {
    made.style = ValueType::Style::Variants;
    for (const auto& [member, value] : variants.cases) {
        made.fields.push_back(
            {std::string(member.name), member.bit_offset, 0, freeze(*member.type, depth + 1)});
        if (value)
            made.enumerators.push_back({std::string(member.name), *value});
    }
    if (const auto& tag = variants.discriminant)
        made.fields.push_back({"", tag->bit_offset, 0, freeze(*tag->type, depth + 1)});
}

ValueTypePtr freeze(const Type& type, int depth) {
    using Kind = ValueType::Kind;
    ValueType made{Kind::Hex, type.name, type.size, type.size * 8, type.is_signed};
    switch (depth < deepest_nesting ? type.kind : Type::Kind::Void) {
    case Type::Kind::Integer: made.kind = type.is_raw ? Kind::Hex : Kind::Integer; break;
    case Type::Kind::Bool: made.kind = Kind::Bool; break;
    case Type::Kind::Float: made.kind = Kind::Float; break;
    case Type::Kind::Pointer:
        made.kind = Kind::Pointer;
        made.points_to_code = type.target->kind == Type::Kind::Code;
        break;
    case Type::Kind::Enum:
        made.kind = Kind::Enum;
        made.enumerators = *type.enumerators;
        break;
    case Type::Kind::Array:
        made.kind = type.target->is_character ? Kind::Characters : Kind::Array;
        made.element = freeze(*type.target, depth + 1);
        break;
    case Type::Kind::Struct:
    case Type::Kind::Union:
        made.kind = Kind::Struct;
        if (type.has_variants)
            add_variants(made, *type.variants, depth);
        for (const Member& member : *type.members)
            if (member.type->size != 0 && (!member.name.empty() || member.type->is_record()))
                made.fields.push_back({field_name(type, member), member.bit_offset, member.bit_size,
                                       freeze(*member.type, depth + 1)});
        break;
    default: break;
    }
    return std::make_shared<const ValueType>(std::move(made));
}

} // namespace

const Type* TypeStore::integer(u64 size, bool is_signed) {
    return add({.kind = Type::Kind::Integer,
                .name = fmt::format("{}{}", is_signed ? 's' : 'u', size * 8),
                .size = size,
                .is_signed = is_signed});
}

const Type* TypeStore::raw_word() {
    return add({.kind = Type::Kind::Integer, .name = "u64", .size = 8, .is_raw = true});
}

const Type* TypeStore::pointer_to(const Type* target) {
    std::string name = target->name + (target->name.ends_with('*') ? "*" : " *");
    if (target->kind == Type::Kind::Code && target->name.ends_with("()"))
        name = target->name.substr(0, target->name.size() - 2) + "(*)()";
    return add({.kind = Type::Kind::Pointer, .name = std::move(name), .size = 8, .target = target});
}

const Type* TypeStore::array_of(const Type* element, u64 count) {
    std::string name = element->name;
    name.insert(std::min(name.find('['), name.size()),
                count != 0 ? fmt::format("[{}]", count) : "[]");
    return add({.kind = Type::Kind::Array,
                .name = std::move(name),
                .size = element->size * count,
                .count = count,
                .target = element});
}

const Type* TypeStore::renamed(const Type* type, std::string name) {
    Type copy = *type;
    copy.name = std::move(name);
    return add(std::move(copy));
}

const Type* TypeStore::qualified(const Type* type, std::string_view qualifier) {
    if (type->name.starts_with(qualifier) && !type->name.ends_with('*'))
        return type;
    return renamed(type, type->name.ends_with('*') ? type->name + std::string(qualifier)
                                                   : fmt::format("{} {}", qualifier, type->name));
}

const Type* TypeStore::built_in(std::string_view name) {
    if (name == "void")
        return add({});
    for (const u64 size : {1U, 2U, 4U, 8U})
        for (const bool is_signed : {false, true})
            if (name == fmt::format("{}{}", is_signed ? 's' : 'u', size * 8))
                return integer(size, is_signed);
    Type type{.kind = Type::Kind::Integer, .name = std::string(name), .size = 4, .is_signed = true};
    for (const std::string_view word : words(name)) {
        if (word == "unsigned")
            type.is_signed = false;
        else if (word == "char")
            type.size = 1;
        else if (word == "short")
            type.size = 2;
        else if (word == "long")
            type.size = 8;
        else if (word != "int" && word != "signed")
            return nullptr;
    }
    type.is_character = name == "char";
    return add(std::move(type));
}

std::vector<FoundMember> find_members(const Type& record, std::string_view name) {
    return members_named(record, name, 0);
}

std::vector<u64> base_offsets(const Type& record, std::string_view tag) {
    std::vector<u64> offsets;
    add_base_offsets(record, tag, 0, 0, offsets);
    return offsets;
}

bool holds_unknown_variants(const Type& type) {
    return holds_unknown_variants(type, 0);
}

std::optional<Member> find_nested_member(const Type& record, std::string_view name,
                                         std::string& path) {
    const size_t split = std::min(name.find('_'), name.size());
    std::vector<std::pair<std::string, Member>> found;
    auto visit_outer = [&](const Member& outer) {
        auto visit = [&](const Member& inner) {
            const bool is_alias = split != 0 && split != name.size() &&
                                  inner.name.size() == name.size() + 1 &&
                                  inner.name.starts_with(name.substr(0, split)) &&
                                  inner.name.ends_with(name.substr(split));
            if (inner.name == name || is_alias)
                found.emplace_back(fmt::format("{}.{}", outer.name, inner.name), inner);
        };
        for_each_named_member(*outer.type, outer.bit_offset, 0, visit);
    };
    for_each_named_member(record, 0, 0, visit_outer);
    if (found.size() != 1)
        return std::nullopt;
    path = found[0].first;
    return found[0].second;
}

std::vector<std::string_view> member_names(const Type& record) {
    std::vector<std::string_view> names;
    auto visit = [&](const Member& member) { names.push_back(member.name); };
    for_each_named_member(record, 0, 0, visit);
    return names;
}

bool same_layout(const Type& a, const Type& b) {
    return a.size == b.size &&
           std::ranges::equal(*a.members, *b.members, [](const Member& x, const Member& y) {
               return x.name == y.name && x.bit_offset == y.bit_offset &&
                      x.bit_size == y.bit_size && x.type->size == y.type->size;
           });
}

ValueTypePtr value_type_of(const Type& type) {
    return freeze(type, 0);
}

} // namespace probec
