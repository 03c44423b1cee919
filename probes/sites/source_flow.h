// The control-flow graph of a C function's source. It is made without the preprocessor, so doubtful
// edges are included.
#pragma once

#include "compiler/patch/syntax.h"

#include <functional>

namespace probec {

struct SourceStep {
    Tokens text; // a simple statement, a label, or the head of an `if`, a loop or a switch
    bool is_loop_head = false;
    std::vector<size_t> next;
    std::vector<size_t> previous;
};

// In the order of the text. The first is the function's opening brace.
using SourceFlow = std::vector<SourceStep>;

bool is_do_while_zero(const Statement& statement);
bool ends_with_jump(const Statement& statement);

// `may_jump` says whether a macro hides a jump out of its statement.
SourceFlow flow_of(const Statement& body, const std::function<bool(std::string_view)>& may_jump);

} // namespace probec
