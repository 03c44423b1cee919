#pragma once

#include "common/model/site.h"
#include "probes/spec/spec.h"
#include "probes/types/type.h"
#include <functional>

namespace probec {

class Function;

// A site while its debug info is still open. Spec::extend uses it to add arguments that depend on
// the types at that site.
struct SiteDraft {
    Site& site;
    const Function* function;                   // null where there is no DWARF
    const std::vector<ArgumentSpec>& arguments; // with $params and $vars expanded
    // Locates a further argument without adding it, and sets its source type if it has one.
    std::function<Argument(const ArgumentSpec&, const Type*&)> locate;
    // Adds an argument, which the probe lists beside `arguments[origin]`.
    std::function<void(Argument, size_t origin)> add;
    std::optional<Diagnostic>& warning; // for the whole probe
};

} // namespace probec
