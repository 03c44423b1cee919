#pragma once

#include "common/base/error.h"
#include "common/model/site.h"

namespace probec {

// A spec, resolved. All its sites have the same arguments in the same order, unless they
// are tracepoints.
struct Probe {
    std::string name;
    std::vector<Site> sites;
    std::vector<Argument> arguments; // the names, and a default type for sites that lack one

    std::vector<Diagnostic> warnings;
    bool watches_modules = false; // a module loaded later may add sites
    std::string group;
    bool has_glob = false;         // the function is a glob, so each event names its function
    bool lacks_debug_info = false; // so inlined calls may be missing
    size_t alternative = 0;        // which of the points in `a|b` exists
};

} // namespace probec
