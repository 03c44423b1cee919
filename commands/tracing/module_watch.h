#pragma once

#include "commands/planning/script.h"
#include "loader/session/session.h"

namespace probec {

// Keeps the probes in step with the modules that are loaded.
class ModuleWatch {
public:
    // Notes which are loaded now, so make it before resolving.
    ModuleWatch();

    void update(Resolver& resolver, Plan& plan, Session& session);

private:
    std::map<std::string, u64> loaded_; // with a number that is new for each load
};

} // namespace probec
