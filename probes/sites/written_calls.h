// Follows the source from a statement's marker to the calls of one function that the statement
// makes: itself, by a macro, or by way of inline functions that left no code either.
#pragma once

#include "probes/sites/stand_ins.h"

namespace probec {

// A function, and the functions and macros that lead to a call of it.
struct CallChain {
    std::string_view callee;
    std::set<std::string_view> names;
    std::vector<const SourceFile*> files; // that define them
    std::set<const Token*> uses;          // if not empty, only these count

    [[nodiscard]] bool is_used_at(Tokens text, size_t at) const {
        return names.contains(text[at].text) && may_be_call(text, at) &&
               (uses.empty() || uses.contains(&text[at]));
    }
    [[nodiscard]] bool is_macro(std::string_view name) const;
    // Itself or by other macros.
    [[nodiscard]] bool macro_calls(std::string_view macro, std::string_view function) const;
};

struct WrittenCalls {
    std::vector<Candidate> stand_ins;
    bool is_complete = true;
    const Token* end = nullptr; // the last token that is accounted for
};

// `use` is one of the chain's names in the source of the markers' instance. If that is a macro or
// is in the argument of one, that is followed only if `may_expand`.
WrittenCalls written_calls(const MarkedStatement& marked, const Token& use, bool may_expand,
                           const CallChain& chain, KernelNames& names, SourceEffects& effects);

// The entries of an inlined call or, if those are not all sure, stand-ins that are, and that have
// their parameters.
std::vector<Candidate> entries_or_stand_ins(const Function& function, size_t instance,
                                            KernelNames& names);

} // namespace probec
