// What a function's source shows once its macros are expanded. The first question about a
// compilation unit reads the directives of all its headers.
#pragma once

#include "probes/names/unit_macros.h"
#include "probes/sites/function_source.h"

namespace probec {

class ExpandedSource {
public:
    ExpandedSource(const Function& function, size_t instance, UnitMacros& macros)
        : ExpandedSource(function, function.instances[instance].die, macros) {}
    ExpandedSource(const Function& function, Die subprogram, UnitMacros& macros)
        : function_(function), subprogram_(subprogram), macros_(macros) {}

    // `text` is a part of the function's body. A kernel's container_of() and `inline` stay as they
    // are.
    [[nodiscard]] std::vector<Expansion> expansions_of(Tokens text) const;
    // If a macro defines the function: its body by each expansion of that, with the braces.
    [[nodiscard]] const std::vector<Expansion>& bodies_from_macro() const;
    [[nodiscard]] bool sees_all_macros(u64 line) const;
    // Anywhere in the body, which a macro may define.
    [[nodiscard]] bool may_assign(std::string_view name) const;
    // As FunctionSource::may_assign() for the lines of `text`, without its doubts about macros.
    [[nodiscard]] bool may_assign(std::string_view name, Tokens text) const;
    [[nodiscard]] bool may_assign_by_name(std::string_view name, Tokens text) const;

private:
    [[nodiscard]] std::vector<Expansion> find_bodies_from_macro() const;
    [[nodiscard]] bool may_change_variable(Tokens text, std::string_view name) const;
    [[nodiscard]] bool may_name(std::string_view name, Tokens text) const;

    const Function& function_;
    Die subprogram_;
    UnitMacros& macros_;
};

// These are for text without macros.
bool has_side_effects(Tokens text);
// By an operator or an asm statement. A declaration with a value counts too.
bool assigns(Tokens text, std::string_view name);
// Also through its address or one of its members. To name an array is to take its address.
bool may_change(Tokens text, std::string_view name, bool may_hold_array = true);

} // namespace probec
