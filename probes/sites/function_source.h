// What the source of a C function shows and its debug info does not. It is read without the
// preprocessor, so each answer errs on the side of knowing nothing.
#pragma once

#include "common/base/text.h"
#include "probes/sites/function.h"

namespace probec {

// Of an `if` or a switch, with its brackets.
inline Tokens condition_of(const SourceStatement& choice) {
    return use_at(choice.tokens[0], choice.tokens).subspan(1);
}

class FunctionSource {
public:
    // Nothing unless the file is on this machine and fits the debug info.
    static std::optional<FunctionSource> of(const Function& function, size_t instance);
    // Of any function of the unit, which need not have been inlined into `function`.
    static std::optional<FunctionSource> of(const Function& function, Die subprogram);

    [[nodiscard]] const SourceFile& file() const { return file_; }
    [[nodiscard]] Tokens body() const { return body_; }
    [[nodiscard]] u64 first_line() const { return body_.front().line; }
    [[nodiscard]] u64 last_line() const { return body_.back().line; }
    // Whether the row is a marker of the function, or of another copy of it than `instance`.
    [[nodiscard]] bool has_marker(size_t instance, const Row& row) const;
    // Whether a statement in the lines `first` to `last` may change the variable.
    [[nodiscard]] bool may_assign(std::string_view name, u64 first = 0, u64 last = ~u64{0}) const;
    // The same, other than through a pointer to it that was made elsewhere.
    [[nodiscard]] bool may_assign_by_name(std::string_view name, u64 first, u64 last) const;
    [[nodiscard]] bool takes_address(std::string_view name, Tokens part) const;
    // Null unless a token of the body begins there.
    [[nodiscard]] const Token* token_at(const LineAndColumn& place) const;
    [[nodiscard]] const SourceRegion& region_of(const Token& token) const;
    [[nodiscard]] const std::vector<SourceStatement>& statements() const {
        return shape().statements;
    }
    [[nodiscard]] const Statement& syntax() const { return shape().syntax; }
    [[nodiscard]] const SourceFlow& flow() const { return shape().flow; }
    // The first statement that begins on the line, or null.
    [[nodiscard]] const SourceStatement* first_statement_on(u64 line) const;
    // Null for a block.
    [[nodiscard]] const SourceStep* step_of(const SourceStatement& statement) const;
    // The innermost one that has the token, or null.
    [[nodiscard]] const SourceStatement* statement_with(const Token& token) const;
    // Of an `if`. The second is empty if it has no `else`.
    [[nodiscard]] std::pair<Tokens, Tokens> branches_of(const SourceStatement& choice) const;
    // The statement that begins the line, as in SourceRegion. It may be empty.
    [[nodiscard]] Tokens statement_at(u64 line) const;
    [[nodiscard]] bool has_arguments(const Token& name) const {
        return is_identifier(name.text) && &name != &body_.back() && (&name)[1] == "(";
    }
    [[nodiscard]] bool hides_jump(const Token& token) const { return may_jump(token.text, 0); }
    [[nodiscard]] bool may_be_macro(const Token& token) const;
    [[nodiscard]] bool may_be_global(const Token& token) const;
    // As list_for_each() is. All its markers have one place, also those that each turn passes.
    [[nodiscard]] bool is_macro_loop(const SourceStatement& statement) const;
    // Whether the token begins the use of a macro that is known to evaluate all of its parts.
    [[nodiscard]] bool is_plain_macro(const Token& token) const;
    // Where the body calls the inlined `instance`. Null if that is not known, as in a macro that
    // may hide a condition, unless `in_any_macro`.
    [[nodiscard]] const Token* call_of(size_t instance, bool in_any_macro = false) const;
    // The statement that makes that call each time it runs, or null.
    [[nodiscard]] const SourceStatement* statement_that_calls(size_t instance) const;
    // The arguments of the call of `callee` at this place, if it is written out there.
    [[nodiscard]] std::vector<Tokens> arguments_of(std::string_view callee, u64 line,
                                                   u64 column) const;
    // What follows each `return`, by the line, which has no other statement.
    [[nodiscard]] std::map<u64, Tokens> results() const;

private:
    FunctionSource(const Function& function, SourceBody& body)
        : function_(function), file_(*body.file), file_name_(body.file_name), body_(body.tokens),
          shape_(body.shape) {}

    static std::optional<FunctionSource> of(const Function& function, Die subprogram,
                                            const void* origin);
    [[nodiscard]] const SourceShape& shape() const;
    [[nodiscard]] bool is_function(std::string_view name) const;
    [[nodiscard]] bool may_hide(Tokens text, size_t at, std::string_view name, int depth) const;
    [[nodiscard]] bool is_macro_argument(size_t at) const;
    [[nodiscard]] bool is_plain(Tokens text, int depth) const;
    [[nodiscard]] bool may_jump(std::string_view macro, int depth) const;

    const Function& function_;
    const SourceFile& file_;
    std::string_view file_name_;
    Tokens body_; // with its braces
    SourceShape& shape_;
};

} // namespace probec
