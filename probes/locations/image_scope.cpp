#include "common/base/text.h"
#include "probes/dwarf/name_search.h"
#include "probes/locations/frame.h"
#include "probes/locations/scopes.h"

#include <algorithm>
#include <cstring>

namespace probec {
namespace {

bool tag_fits(int tag, std::string_view keyword) {
    const bool is_struct = tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
    if (keyword.empty())
        return tag == DW_TAG_typedef || tag == DW_TAG_base_type;
    if (keyword == "union ")
        return tag == DW_TAG_union_type;
    return keyword == "enum " ? tag == DW_TAG_enumeration_type : is_struct;
}

void add_definitions(Image& image, Die unit, const std::string& name,
                     std::vector<const Type*>& found) {
    const std::string keyword = name.substr(0, name.find(' ') + 1);
    const char* bare = name.c_str() + keyword.size();
    auto visit = [&](Die die, int tag) {
        if (tag_fits(tag, keyword) && std::strcmp(name_of(die), bare) == 0 &&
            !has_own(die, DW_AT_declaration))
            found.push_back(image.types().type(die));
    };
    for_each_outer_entry(unit, visit);
}

// Nullopt if the type has no definition, and null if it has several that differ.
std::optional<const Type*> search_definitions(Image& image, const std::string& name) {
    // A kernel's BTF has each distinct definition once, which saves a walk of every unit.
    std::vector<const Type*> found;
    if (image.btf() != nullptr)
        found = image.btf()->named(name);
    if (found.empty() && image.dwarf() != nullptr)
        for (const NamingUnit& unit : units_naming(*image.dwarf(), name.substr(name.find(' ') + 1)))
            add_definitions(image, unit.root, name, found);
    if (found.empty())
        return std::nullopt;
    const bool agree =
        std::ranges::all_of(found, [&](const Type* type) { return same_layout(*type, *found[0]); });
    return agree ? found[0] : nullptr;
}

std::vector<const Symbol*> definitions_of(const Image& image, const std::string& name) {
    std::vector<const Symbol*> defined = image.symbols().named(name);
    std::erase_if(defined, [](const Symbol* one) { return one->kind == Symbol::Kind::Undefined; });
    return defined;
}

} // namespace

const Type* ImageScope::type_named(const std::string& name) {
    std::vector<const Type*> nearby;
    if (unit_ != nullptr && unit_->is_c)
        add_definitions(image_, unit_->root, name, nearby);
    if (!nearby.empty())
        return nearby[0];
    for (Image* owner = &image_; owner != nullptr; owner = owner->kernel()) {
        auto [entry, added] = owner->definitions.try_emplace(name);
        if (added)
            entry->second = search_definitions(*owner, name);
        if (entry->second == nullptr)
            throw ValueUnavailable(Reason(Reason::AmbiguousType, name));
        if (entry->second)
            return entry->second.value_or(nullptr);
    }
    return nullptr;
}

std::vector<const Type*> ImageScope::enums_matching(const std::string& pattern) {
    std::vector<const Type*> found;
    auto visit = [&](Die die, int tag) {
        if (tag == DW_TAG_enumeration_type)
            for (const Die child : Children(die))
                if (glob_matches(pattern, name_of(child))) {
                    found.push_back(image_.types().type(die));
                    return;
                }
    };
    if (unit_ != nullptr)
        for_each_outer_entry(unit_->root, visit);
    for (Image* owner = &image_; owner != nullptr && found.empty(); owner = owner->kernel())
        if (owner->btf() != nullptr)
            found = owner->btf()->enums_with(pattern);
    return found;
}

const Type* Scope::enum_with(const std::string& name) {
    const std::vector<const Type*> found = enums_matching(name);
    const auto value_in = [&](const Type* type) {
        return std::ranges::find(*type->enumerators, name, &Enumerator::name)->value;
    };
    if (std::ranges::any_of(found,
                            [&](const Type* one) { return value_in(one) != value_in(found[0]); }))
        throw ValueUnavailable(Reason(Reason::AmbiguousType, name));
    return found.empty() ? nullptr : found[0];
}

std::optional<Variable> ImageScope::global_in(Image& owner, const Unit& unit,
                                              const std::string& name) {
    std::vector<Die> entries;
    auto visit = [&](Die die, int tag) {
        if (tag == DW_TAG_variable && name == name_of(die))
            entries.push_back(die);
    };
    // The site's own unit is asked again and again.
    if (&unit != unit_)
        for_each_outer_entry(unit.root, visit);
    else
        for (const Die die : unit.declarations_of(name))
            visit(die, tag_of(die));
    if (entries.empty())
        return std::nullopt;
    const auto is_defined = [](Die die) {
        return has_own(die, DW_AT_location) || has_own(die, DW_AT_const_value);
    };
    if (std::ranges::count_if(entries, is_defined) > 1)
        throw ValueUnavailable(Reason::AmbiguousStatic);
    const auto defined = std::ranges::find_if(entries, is_defined);
    const Die die = defined != entries.end() ? *defined : entries.back();
    Variable variable{owner.types().type_of(die),
                      StaticFrame(owner, unit, {}, vantage_).locate(die)};
    if (!attribute_of(die, DW_AT_external) &&
        (unit_ == nullptr || unit.root.addr != unit_->root.addr))
        variable.foreign_file = normal_path(name_of(unit.root));
    if (defined != entries.end() || !attribute_of(die, DW_AT_external))
        return variable;
    // Declared here and defined elsewhere, perhaps by the linker, as jiffies is.
    const std::string linked = string_of(die, DW_AT_linkage_name);
    for (const Image* other = &owner; other != nullptr; other = other->kernel())
        for (const Symbol* symbol : definitions_of(*other, linked.empty() ? name : linked))
            if (symbol->is_global || definitions_of(*other, symbol->name).size() == 1)
                return Variable{variable.type, other->variable_at(symbol->address, vantage_)};
    return Variable{variable.type, missing(Reason::DefinedElsewhere)};
}

std::optional<Variable> ImageScope::search_globals(Image& owner, const std::string& name,
                                                   const std::string& file) {
    if (owner.dwarf() == nullptr)
        return std::nullopt;
    // A global with no symbol is a constant or has a mangled name. In the kernel, the search for
    // one is worth its cost only if the user gave @FILE.
    const size_t symbols = definitions_of(owner, name).size();
    if (file.empty() && symbols == 0 && !owner.is_program())
        return std::nullopt;
    if (file.empty() && symbols > 1)
        throw ValueUnavailable(Reason(Reason::AmbiguousGlobal, name));
    const auto [known, is_new] = owner.homes_of_globals.try_emplace({name, file});
    std::optional<Die>& home = known->second;
    if (!is_new)
        return home ? global_in(owner, Unit(*owner.dwarf(), *home), name) : std::nullopt;
    std::optional<Variable> best;
    for (const auto& [root, name_offsets] : units_naming(*owner.dwarf(), name)) {
        if (!file.empty() && !path_ends_with(normal_path(name_of(root)), file))
            continue;
        // If this throws, it is to do so for the next site too.
        const auto earlier = std::exchange(home, root);
        if (auto found = global_in(owner, Unit(*owner.dwarf(), root), name))
            best = std::move(found);
        else
            home = earlier;
        if (best && !best->storage.empty() && best->storage[0].kind != Piece::Kind::Missing)
            break;
    }
    return best;
}

std::optional<Variable> ImageScope::global(const std::string& name, const std::string& file) {
    if (unit_ != nullptr && file.empty())
        if (auto own = global_in(image_, *unit_, name))
            return own;
    for (Image* owner = &image_; owner != nullptr; owner = owner->kernel())
        if (auto found = search_globals(*owner, name, file)) {
            if (!file.empty())
                found->foreign_file.clear();
            return found;
        }
    return std::nullopt;
}

std::optional<Expr> ImageScope::symbol_address(const std::string& name) {
    for (const Image* owner = &image_; owner != nullptr; owner = owner->kernel()) {
        const auto defined = definitions_of(*owner, name);
        if (defined.size() > 1)
            throw ValueUnavailable(Reason::AmbiguousSymbol);
        if (!defined.empty())
            return address_of(owner->variable_at(defined[0]->address, vantage_)).value;
    }
    return std::nullopt;
}

} // namespace probec
