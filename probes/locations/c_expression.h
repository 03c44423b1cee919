// Gives an expression from the probed source its value at a site, by C's rules exactly.
#pragma once

#include "compiler/patch/syntax.h"
#include "probes/locations/scopes.h"

namespace probec {

struct SourceValue {
    Storage storage;
    std::vector<std::string_view> locals; // whose values it depends on
    std::vector<Expr> loads; // that the expression makes, other than of a local by its name
};

// The value of `text` at a statement, converted to `type`. Nothing if it has a macro, a call, a
// side effect or anything else that is not understood.
std::optional<SourceValue> value_of(Tokens text, const Type& type, const Candidate& statement,
                                    const Recovery& recovery);

} // namespace probec
