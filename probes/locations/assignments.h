// Finds where the source of a C function assigns a variable. Of the macros that are given the
// variable, it sees into those that the function's own file defines.
#pragma once

#include "probes/sites/function_source.h"

namespace probec {

// An expression of the source that always assigns a variable.
struct Assigning {
    Tokens clause;              // a statement's head, or a third of a for loop's
    bool is_update = false;     // the new value comes from the old one
    std::optional<u64> literal; // the new value, if it is written out

    [[nodiscard]] bool has(const Row& marker) const { return is_placed_in(marker, clause); }
};

// As in Assigning. Empty if the token may not be evaluated.
Tokens clause_around(const FunctionSource& source, const Token& token);

// Whether a `*` before the name follows it as a pointer, and is no part of a declaration.
bool is_followed(const Token& name);

std::vector<Assigning> assignments_of(const FunctionSource& source, std::string_view name);
// Those of the form `name.member = value`, by the member.
std::map<std::string_view, std::vector<Assigning>>
member_assignments_of(const FunctionSource& source, std::string_view name);

} // namespace probec
