#pragma once

#include "commands/planning/script.h"
#include "loader/session/session.h"

namespace probec {

// Attaches and detaches probes as modules are loaded and unloaded.
class ModuleWatch {
public:
    // Notes which modules are loaded, so construct it before resolving.
    ModuleWatch();

    void update(Resolver& resolver, Plan& plan, Session& session);

private:
    std::map<std::string, u64> loaded_; // from module_loads()
};

} // namespace probec
