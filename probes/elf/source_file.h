// The definitions in a C file, as far as they can be seen without the preprocessor.
#pragma once

#include "common/base/lazy.h"
#include "compiler/patch/syntax.h"

#include <map>
#include <string>

namespace probec {

class SourceFile {
public:
    explicit SourceFile(std::string text);
    SourceFile(const SourceFile&) = delete;
    SourceFile& operator=(const SourceFile&) = delete;
    ~SourceFile() = default;

    [[nodiscard]] Tokens tokens() const { return tokens_; }
    // What follows the name in each #define. A name may have several.
    [[nodiscard]] const std::multimap<std::string_view, std::vector<Token>>& macros() const {
        return *macros_;
    }
    // The body of each function.
    [[nodiscard]] const std::multimap<std::string_view, Tokens>& functions() const {
        return *functions_;
    }
    // The functions and macros that may call `name`.
    [[nodiscard]] std::vector<std::string_view> callers_of(std::string_view name) const;

private:
    using Calls = std::vector<std::pair<std::string_view, std::string_view>>; // callee and caller

    [[nodiscard]] Calls find_calls() const;

    std::string text_;
    std::vector<Token> tokens_;
    Lazy<std::multimap<std::string_view, std::vector<Token>>> macros_;
    Lazy<std::multimap<std::string_view, Tokens>> functions_;
    Lazy<Calls> calls_{[this] { return find_calls(); }};
};

// The index after the bracket that closes the one at `at`, or 0. Any other token closes itself.
size_t past_brackets(Tokens tokens, size_t at);
// The arguments in the brackets that open at `open`. Nothing if those do not close.
std::optional<std::vector<Tokens>> arguments_at(Tokens text, size_t open);
// The call or the use of a macro that begins with `start`, which is part of `text`.
Tokens use_at(const Token& start, Tokens text);
// Of a function or a macro by its name. A name in capitals is a macro's, and needs no arguments.
bool may_be_call(Tokens text, size_t at);
// The body, with its braces, if `tokens` has a function's definition with its name at `name`.
Tokens body_after(Tokens tokens, size_t name);

} // namespace probec
