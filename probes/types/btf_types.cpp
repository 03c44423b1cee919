#include "probes/types/btf_types.h"

#include "common/base/text.h"

#include <algorithm>

namespace probec {
namespace {

constexpr int deepest_btf_type = 64;

const char* keyword_of(const btf_type& raw) {
    if (btf_is_any_enum(&raw))
        return "enum ";
    if (btf_is_union(&raw) || (btf_is_fwd(&raw) && btf_kflag(&raw)))
        return "union ";
    return btf_is_struct(&raw) || btf_is_fwd(&raw) ? "struct " : "";
}

} // namespace

const char* BtfTypes::text(u32 offset) const {
    const char* found = btf__name_by_offset(raw(), offset);
    return found != nullptr ? found : "";
}

std::vector<Member> BtfTypes::members(const btf_type& record) {
    std::vector<Member> all;
    for (u32 i = 0; i < btf_vlen(&record); i++) {
        const btf_member& member = btf_members(&record)[i];
        all.push_back({text(member.name_off), btf_member_bit_offset(&record, i),
                       btf_member_bitfield_size(&record, i), type(member.type)});
    }
    return all;
}

std::vector<Enumerator> BtfTypes::enumerators(const btf_type& raw) const {
    std::vector<Enumerator> all;
    for (u32 i = 0; i < btf_vlen(&raw); i++) {
        if (btf_is_enum64(&raw))
            all.push_back(
                {text(btf_enum64(&raw)[i].name_off), btf_enum64_value(&btf_enum64(&raw)[i])});
        else
            all.push_back(
                {text(btf_enum(&raw)[i].name_off),
                 extend_bits(static_cast<u32>(btf_enum(&raw)[i].val), 32, btf_kflag(&raw))});
    }
    return all;
}

const Type* BtfTypes::convert(const btf_type& raw, int depth) {
    const std::string name = text(raw.name_off);
    const auto inner = [&] { return type(raw.type, depth + 1); };
    Type made{.name = keyword_of(raw) + (name.empty() ? "{...}" : name), .size = raw.size};
    switch (btf_kind(&raw)) {
    case BTF_KIND_PTR: return store_.pointer_to(inner());
    case BTF_KIND_TYPEDEF: return store_.renamed(inner(), name);
    case BTF_KIND_CONST: return store_.qualified(inner(), "const");
    case BTF_KIND_VOLATILE: return store_.qualified(inner(), "volatile");
    case BTF_KIND_RESTRICT:
    case BTF_KIND_TYPE_TAG: return inner();
    case BTF_KIND_ARRAY:
        return store_.array_of(type(btf_array(&raw)->type, depth + 1), btf_array(&raw)->nelems);
    case BTF_KIND_FUNC_PROTO:
        return store_.add({.kind = Type::Kind::Code, .name = inner()->name + " ()"});
    case BTF_KIND_FLOAT: made.kind = Type::Kind::Float; break;
    case BTF_KIND_INT:
        made.kind =
            (btf_int_encoding(&raw) & BTF_INT_BOOL) != 0 ? Type::Kind::Bool : Type::Kind::Integer;
        made.is_signed = (btf_int_encoding(&raw) & BTF_INT_SIGNED) != 0;
        made.is_character = name == "char";
        made.is_long_long = std::string_view(name).starts_with("long long");
        break;
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
        made.kind = Type::Kind::Enum;
        made.is_signed = btf_kflag(&raw);
        made.enumerators = Lazy<std::vector<Enumerator>>([this, &raw] { return enumerators(raw); });
        break;
    case BTF_KIND_FWD:
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        made.kind = made.name.starts_with("union") ? Type::Kind::Union : Type::Kind::Struct;
        made.tag = name;
        made.only_declared = btf_is_fwd(&raw);
        made.members = Lazy<std::vector<Member>>([this, &raw] { return members(raw); });
        break;
    default: return store_.add({});
    }
    return store_.add(std::move(made));
}

const Type* BtfTypes::type(u32 id, int depth) {
    if (const auto known = converted_.find(id); known != converted_.end())
        return known->second;
    const btf_type* found = btf__type_by_id(raw(), id);
    if (found == nullptr || depth > deepest_btf_type)
        return store_.add({});
    const Type* made = convert(*found, depth);
    return converted_[id] = made;
}

std::vector<const Type*> BtfTypes::named(std::string_view name) {
    const std::string_view keyword = name.substr(0, name.find(' ') + 1);
    if (by_name_.empty())
        for (u32 id = 1; id < btf__type_cnt(raw()); id++)
            if (const btf_type* one = btf__type_by_id(raw(), id);
                one->name_off != 0 &&
                (btf_is_composite(one) || btf_is_any_enum(one) || btf_is_typedef(one)))
                by_name_.emplace(text(one->name_off), id);
    std::vector<const Type*> found;
    for (auto [one, end] = by_name_.equal_range(name.substr(keyword.size())); one != end; ++one)
        if (keyword == keyword_of(*btf__type_by_id(raw(), one->second)))
            found.push_back(type(one->second));
    return found;
}

const Type* NamedTypes::find_base(const std::string& name) {
    if (const Type* type = name.empty() ? nullptr : store_.built_in(name))
        return type;
    if (btf() == nullptr)
        return without_btf_ && !name.empty() ? without_btf_(name) : nullptr;
    const std::vector<const Type*> found = btf()->named(name);
    const bool agree = std::ranges::all_of(found, [&](const Type* other) {
        return other->is_signed == found[0]->is_signed && same_layout(*other, *found[0]);
    });
    return !found.empty() && agree ? found[0] : nullptr;
}

const Type* NamedTypes::find(std::string_view spelling) {
    if (const auto known = found_.find(spelling); known != found_.end())
        return known->second;
    std::vector<std::string> base;
    for (const std::string_view word : words(spelling.substr(0, spelling.find('*'))))
        if (word != "const" && word != "volatile" && !word.starts_with("__attribute__"))
            base.emplace_back(word);
    const Type* type = find_base(join(base, " "));
    for (auto stars = std::ranges::count(spelling, '*'); stars > 0; stars--)
        type = store_.pointer_to(type != nullptr ? type : store_.add({}));
    return found_[std::string(spelling)] = type;
}

const std::vector<const Type*>& BtfTypes::enums_with(const std::string& pattern) {
    const auto [found, is_new] = enums_.try_emplace(pattern);
    const auto matches = [&](const Enumerator& one) {
        return glob_matches(pattern, one.name.c_str());
    };
    for (u32 id = 1; is_new && id < btf__type_cnt(raw()); id++)
        if (const btf_type* candidate = btf__type_by_id(raw(), id);
            btf_is_any_enum(candidate) && std::ranges::any_of(enumerators(*candidate), matches))
            found->second.push_back(type(id));
    return found->second;
}

std::optional<Prototype> BtfTypes::prototype(const std::string& function) {
    // A module's BTF comes after the kernel's, so its function replaces one of the same name.
    if (functions_.empty())
        for (u32 id = 1; id < btf__type_cnt(raw()); id++)
            if (const btf_type* one = btf__type_by_id(raw(), id); btf_is_func(one))
                functions_[text(one->name_off)] = one->type;
    const auto found = functions_.find(function);
    const btf_type* signature =
        found != functions_.end() ? btf__type_by_id(raw(), found->second) : nullptr;
    if (signature == nullptr || !btf_is_func_proto(signature))
        return std::nullopt;
    Prototype made{type(signature->type)};
    for (const btf_param& parameter : std::span(btf_params(signature), btf_vlen(signature)))
        if (parameter.type != 0)
            made.parameters.emplace_back(text(parameter.name_off), type(parameter.type));
    return made;
}

} // namespace probec
