// The errors for a spec that finds nothing.
#pragma once

#include "probes/sites/catalog.h"
#include "probes/sites/describe.h"

namespace probec {

// The line, or the function, is in the source but left no code.
struct NoCodeThere : Error {
    using Error::Error;
};

// The function, file or tracepoint that a point names does not exist.
struct MissingPoint : Error {
    using Error::Error;
};

[[noreturn]] void fail_for_point(const Catalog& catalog, const Spec& spec,
                                 const CatalogReport& report);

// For an argument that has no location at any site. `reason` is the commonest cause.
[[noreturn]] void fail_for_argument(Catalog& catalog, const Spec& spec, size_t index,
                                    const ArgumentHistory& history, const std::string& reason);

} // namespace probec
