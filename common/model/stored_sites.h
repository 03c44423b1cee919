// What `compile --resolve` keeps in an object, so that running it needs no debug info.
#pragma once

#include "common/model/probe.h"

#include <map>

namespace probec {

struct StoredKernel {
    std::string release;
    Target target;                       // with its build ID
    std::map<std::string, u64> symbols;  // the few that the loader needs
    std::map<std::string, Probe> probes; // keyed by section name
};

struct StoredSites {
    std::string program; // the -x and -m options that the sites were resolved with
    std::string module;
    std::map<std::string, Probe> in_programs; // uprobes, which are valid on any kernel
    std::vector<StoredKernel> kernels;
};

} // namespace probec
