// Expands C's macros in a piece of source, where a name may have one of several definitions.
#pragma once

#include "compiler/patch/syntax.h"

#include <functional>
#include <optional>
#include <set>
#include <string>

namespace probec {

struct Macro {
    std::optional<std::vector<std::string_view>> parameters; // if it is like a function
    bool is_variadic = false;                                // in its last parameter
    std::vector<Token> body;
};

// `text` is what follows the name in a #define.
Macro parse_macro(std::string_view text);

// What a name may stand for, at least one thing. Null is for no macro.
using Meanings = std::vector<const Macro*>;

struct MacroScope {
    std::function<Meanings(std::string_view)> meanings_of;
    std::set<std::string>& pasted; // owns the tokens that ## makes
};

using Expansion = std::vector<Token>;

// One for each choice of meanings. None if they are too many or too long, or a use is malformed.
std::vector<Expansion> expansions_of(Tokens text, const MacroScope& scope);

} // namespace probec
