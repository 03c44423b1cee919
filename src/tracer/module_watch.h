#pragma once

#include "loader/loader.h"
#include "script/script.h"

namespace probec {

// Keeps the probes in step with the modules that are loaded.
class ModuleWatch {
public:
    // Notes which are loaded now, so make it before resolving.
    ModuleWatch();

    void update(const Script& script, Resolver& resolver, Plan& plan, Loader& loader);

private:
    std::map<std::string, u64> loaded_; // with a number that is new for each load
};

} // namespace probec
