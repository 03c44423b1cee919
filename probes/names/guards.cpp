#include "probes/names/guards.h"

#include "probes/locations/parameters.h"
#include "probes/sites/source_effects.h"

#include <algorithm>

namespace probec {
namespace {

constexpr std::string_view constructor_suffix = "_constructor";
constexpr std::string_view destructor_suffix = "_destructor";

Tokens find_text(Tokens text, std::string_view wanted) {
    return std::ranges::search(text, tokenise(wanted));
}

bool ends_with_text(Tokens text, std::string_view wanted) {
    const std::vector<Token> end = tokenise(wanted);
    return text.size() >= end.size() && std::ranges::equal(text.last(end.size()), end);
}

// Whether `text` uses a struct guard only by its members, and changes no lock.
bool only_reads_lock(Tokens text) {
    Expansion with_name;
    for (size_t at = 0; at < text.size(); at++) {
        if (text[at] == "_T" && (at + 2 >= text.size() || text[at + 1] != "->"))
            return false;
        at += text[at] == "_T" ? 2U : 0U;
        with_name.push_back(text[at]);
    }
    return !may_change(with_name, "lock");
}

bool makes_struct_guard(Tokens body) {
    const Tokens declared = find_text(body, "_t = { .lock = l }, *_T = &_t;");
    if (declared.empty() || !ends_with_text(body, "; return _t; }"))
        return false;
    const Tokens rest(declared.end(), body.end());
    return std::ranges::count(rest, "_t", &Token::text) == 1 && only_reads_lock(rest) &&
           !may_change(rest, "l");
}

bool makes_pointer_guard(Tokens body) {
    return ends_with_text(body, "; _T; }); return t; }") && !may_change(body, "_T");
}

bool only_copies_pointer_guard(Tokens body) {
    return !find_text(body, "_T = *p;").empty() && std::ranges::count(body, "p", &Token::text) == 1;
}

} // namespace

Expansion with_lock_as_parameter(Expansion body) {
    if (!makes_struct_guard(body))
        return body;
    for (Tokens lock = find_text(body, "_T->lock"); !lock.empty();
         lock = find_text(body, "_T->lock")) {
        const auto first = body.begin() + (lock.data() - body.data());
        *body.erase(first, first + 2) = {"l"};
    }
    return body;
}

std::optional<Die> guard_constructor(const Function& function, Die destructor, UnitMacros& macros) {
    std::string name = name_of(destructor);
    if (!name.starts_with("class_") || !name.ends_with(destructor_suffix))
        return std::nullopt;
    name.replace(name.size() - destructor_suffix.size(), npos, constructor_suffix);
    const auto constructor = inline_function(function.unit, name);
    if (!constructor || parameters_of(*constructor).size() != 1)
        return std::nullopt;
    const auto always = [&](Die subprogram, bool (*holds)(Tokens)) {
        const ExpandedSource source(function, subprogram, macros);
        const std::vector<Expansion>& bodies = source.bodies_from_macro();
        return !bodies.empty() &&
               source.sees_all_macros(function.unit.declaration_of(subprogram).line) &&
               std::ranges::all_of(bodies, holds);
    };
    return (always(*constructor, makes_struct_guard) && always(destructor, only_reads_lock)) ||
                   (always(*constructor, makes_pointer_guard) &&
                    always(destructor, only_copies_pointer_guard))
               ? constructor
               : std::nullopt;
}

std::vector<std::string_view> guards_in(Tokens text, Die constructor) {
    std::string type = name_of(constructor);
    type.replace(type.size() - constructor_suffix.size(), npos, "_t");
    std::vector<std::string_view> names;
    for (size_t at = 1; at < text.size(); at++)
        if (text[at - 1] == type)
            names.push_back(text[at].text);
    return names;
}

} // namespace probec
