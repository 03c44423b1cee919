// Which places in the body of a C function run equally often.
#pragma once

#include "probes/sites/source_flow.h"

#include <functional>
#include <optional>

namespace probec {

struct SourceRegion {
    static constexpr u32 once_per_call = 0;

    u32 id = once_per_call; // equal for places that run equally often
    u32 loops = 0;          // around the place, that can go on after it
    // Clang puts the last test of `if (a && b)` at the start of the statement or of the condition.
    bool may_hold_later_test = false;
    Tokens statement; // the innermost one, without those inside it; none in the head of a loop
};

using TextPlace = std::pair<u64, u64>; // a line and a column

TextPlace text_place(const auto& one) {
    return {one.line, one.column};
}

// Whether a row, or anything else with a line and a column, is within `text`.
bool is_placed_in(const auto& one, Tokens text) {
    return text_place(text.front()) <= text_place(one) &&
           text_place(one) <= text_place(text.back());
}

// By its place in the file, not by its text.
inline bool is_part_of(const Token& token, Tokens text) {
    return text.data() <= &token && &token <= &text.back();
}

// Any statement but a block or a label.
struct SourceStatement {
    Tokens tokens;                            // with the statements inside it
    u32 region = SourceRegion::once_per_call; // of its start
    u32 loops = 0;                            // as in SourceRegion
    // The nearest statement that always begins before it, by its index. None after a label.
    std::optional<size_t> dominator;

    [[nodiscard]] bool is_loop() const {
        return tokens[0] == "for" || tokens[0] == "while" || tokens[0] == "do";
    }
    [[nodiscard]] bool spans(u64 line) const {
        return tokens[0].line <= line && line <= tokens.back().line;
    }
    [[nodiscard]] bool holds(const Token& token) const { return is_part_of(token, tokens); }
};

struct SourceShape {
    std::vector<SourceRegion> regions;       // one for each token
    std::vector<SourceStatement> statements; // in the order of their starts
    SourceFlow flow;
    Statement syntax;
};

// `may_jump` says whether a macro hides a jump out of its statement.
SourceShape shape_of(Tokens body, const std::function<bool(std::string_view)>& may_jump);

// Whether what follows the token in its expression may not be evaluated.
bool is_conditional(const Token& token);
bool is_step(const Token& token);       // ++ or --
bool is_assignment(const Token& token); // those too
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices);
// `patterns` are globs, with spaces between.
bool matches_one_of(std::string_view name, std::string_view patterns);

} // namespace probec
