// The statements of a C file, found without the preprocessor.
//
// Clang could parse a kernel's file only with that file's own compiler flags, and would hide the
// statements inside macros' expansions. A patch needs only to know where statements begin and end.
#pragma once

#include "common/base/ints.h"

#include <span>
#include <string_view>
#include <vector>

namespace probec {

// A directive is one token.
struct Token {
    std::string_view text;
    u64 line = 0;
    u64 column = 0;

    bool operator==(const Token& other) const { return text == other.text; }
    bool operator==(std::string_view other) const { return text == other; }
    [[nodiscard]] bool is_directive() const { return text.starts_with('#'); }
};

using Tokens = std::span<const Token>;

struct Statement {
    enum class Kind : u8 {
        Simple, // up to a semicolon; at file scope, anything but a function
        Directive,
        Label,
        Block,
        If,   // the children are its branches
        Loop, // also a switch, and a macro such as list_for_each_entry
        Function,
    };

    Kind kind = Kind::Simple;
    Tokens tokens;
    Tokens head; // before the first child, as in `if (a)`
    Tokens tail; // after the last, as in `while (a);`
    std::vector<Statement> children;
};

std::vector<Token> tokenise(std::string_view text);
// Only the directives, without columns. It is several times as fast.
std::vector<Token> directives_in(std::string_view text);
// 1 for an opening bracket, -1 for a closing one, and else 0.
int nesting_of(const Token& token);
// return, goto, break or continue.
bool is_jump(const Token& token);

// The first statement of `tokens`, such as a function's body.
Statement parse_statement(Tokens tokens);
// The children of the result are what is at file scope.
Statement parse_file(Tokens tokens);

// "" if a macro makes the name.
std::string_view function_name(const Statement& function);

// The source from the first token to the last, with its comments.
std::string_view source_of(Tokens tokens);

// As in "include" and "<linux/fs.h>".
std::pair<std::string_view, std::string_view> directive_parts(const Token& directive);

// The variables that a statement declares, if it looks like a declaration.
std::vector<std::string_view> declared_names(const Statement& statement);

} // namespace probec
