#pragma once

#include "common/base/error.h"
#include "common/model/site.h"

namespace probec {

// A spec, resolved. All its sites have the same arguments in the same order, unless they
// are tracepoints.
struct Probe {
    std::string name;
    std::vector<Site> sites;
    std::vector<Argument> arguments; // their names, and a type for sites that lack them

    std::vector<Diagnostic> warnings;
    bool watches_modules = false; // one that is loaded later may have more sites
    std::string group;
    bool has_glob = false;         // for its function, so each event names its own
    bool lacks_debug_info = false; // so inlined calls may be missing
};

} // namespace probec
