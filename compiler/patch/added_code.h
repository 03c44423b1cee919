// What a patch may add. Stores and calls are left for the compiler to refuse.
#pragma once

#include "compiler/patch/additions.h"

namespace probec {

bool mentions(Tokens tokens, std::string_view text);

// Fails if `added` would change what the statements after it do, or whether they run.
void check_added(const std::string& path, const Statement& added, bool at_file_scope,
                 std::span<const Statement> following);

// Each addition becomes a handler of its own, so one cannot see another's variables. This moves a
// static to file scope, and copies any other declaration to the additions that set the variable.
std::vector<Addition> with_declarations_shared(const std::string& path,
                                               std::vector<Addition> additions);

} // namespace probec
