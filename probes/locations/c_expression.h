// Gives an expression from the probed source its value at a site, by C's rules exactly.
#pragma once

#include "compiler/patch/syntax.h"
#include "probes/locations/scopes.h"
#include "probes/sites/writing_statements.h"

namespace probec {

struct SourceLoad {
    Expr load;
    Lvalue::Kind kind = Lvalue::Kind::Member;
    std::string name; // empty if no assignment could name it
};

struct SourceValue {
    Storage storage;
    std::vector<std::string_view> locals; // whose values it depends on
    std::vector<SourceLoad> loads;        // that it makes, other than of a local by its name
    bool may_act = false; // by a statement, inside it, that the value does not depend on

    // Whether a store that the source has made by then may be missing from what those read.
    [[nodiscard]] bool may_lack_a_store(const Candidate& at) const;
};

// For text that comes after the statement: what has become of the names by then.
struct Bindings {
    std::optional<Die> callee; // if the text is in that function, and sees none of the locals
    std::vector<std::pair<std::string, Variable>> variables;
};

// The value of `text` at a statement, converted to `type`. It may have macros, and call inline
// functions that only compute. Nothing if it has a side effect or anything that is not understood.
std::optional<SourceValue> value_of(Tokens text, const Type& type, const Candidate& statement,
                                    const Recovery& recovery, const Bindings& bindings = {});
// Its two halves: for text that must have neither, and for text whose macros have been expanded.
std::optional<SourceValue> value_of_plain(Tokens text, const Type& type, const Candidate& statement,
                                          const Recovery& recovery, const Bindings& bindings = {});
std::optional<SourceValue> value_of_expanded(Tokens text, const Type& type,
                                             const Candidate& statement, const Recovery& recovery,
                                             const Bindings& bindings = {});

} // namespace probec
