// What the source of a C function shows and its debug info does not. It is read without the
// preprocessor, so each answer errs on the side of knowing nothing.
#pragma once

#include "probes/elf/source_file.h"
#include "probes/sites/function.h"

namespace probec {

class FunctionSource {
public:
    // Nothing unless the file is on this machine and fits the debug info.
    static std::optional<FunctionSource> of(const Function& function, size_t instance);

    [[nodiscard]] Tokens body() const { return body_; }
    [[nodiscard]] u64 first_line() const { return body_.front().line; }
    [[nodiscard]] u64 last_line() const { return body_.back().line; }
    // Whether a statement in the lines `first` to `last` may change the variable.
    [[nodiscard]] bool may_assign(std::string_view name, u64 first = 0, u64 last = ~u64{0}) const;
    // Whether each call arrives at this place exactly once, before any other function is called.
    [[nodiscard]] bool is_always_reached(u64 line, u64 column) const;
    // The arguments of the call of `callee` at this place, if it is written out there.
    [[nodiscard]] std::vector<Tokens> arguments_of(std::string_view callee, u64 line,
                                                   u64 column) const;
    // What follows each `return`, by the line, which has no other statement.
    [[nodiscard]] std::map<u64, Tokens> results() const;

private:
    FunctionSource(const Function& function, const SourceFile& file, Tokens body)
        : function_(function), file_(file), body_(body) {}

    [[nodiscard]] bool is_function(std::string_view name) const;
    [[nodiscard]] bool may_hide(Tokens text, size_t at, std::string_view name, int depth) const;
    [[nodiscard]] bool is_macro_argument(size_t at) const;

    const Function& function_;
    const SourceFile& file_;
    Tokens body_; // with its braces
};

} // namespace probec
