// Tells the tests that only the running program can decide from those that GCC may have known.
#pragma once

#include "probes/sites/function_source.h"

namespace probec {

// Whether the token names a function, or a macro other than likely(), that is called there.
bool is_call(const FunctionSource& source, const Token& token);

// Whether a statement, or the head of one, makes no call and stores nothing.
bool only_sets_locals(const FunctionSource& source, Tokens text);

// Whether each operand of `&&` and `||` in `condition` reads a variable of the instance that is no
// constant at `position`, and calls nothing. GCC may still know the outcome from an earlier test.
bool is_open_test(const Function& function, size_t instance, const FunctionSource& source,
                  Tokens condition, Position position);

// Whether `call`, a function's name, is the only one in the last operand of `condition`.
bool is_decided_by_call(const FunctionSource& source, Tokens condition, const Token& call);

} // namespace probec
