// Which places in the body of a C function run equally often.
#pragma once

#include "compiler/patch/syntax.h"

#include <functional>

namespace probec {

struct SourceRegion {
    static constexpr u32 once_per_call = 0;

    u32 id = once_per_call; // equal for places that run equally often
    u32 loops = 0;          // around the place, that can go on after it
    // Clang puts the last test of `if (a && b)` at the start of the statement or of the condition.
    bool may_hold_later_test = false;
    Tokens statement; // the innermost one, without those inside it; none in the head of a loop
};

// One for each token of `body`. `may_jump` says whether a macro hides a jump out of its statement.
std::vector<SourceRegion> regions_of(Tokens body,
                                     const std::function<bool(std::string_view)>& may_jump);

// Whether what follows the token in its expression may not be evaluated.
bool is_conditional(const Token& token);

} // namespace probec
