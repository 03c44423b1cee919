// Turns the options of `watch --writes` into what to watch, and the probes that begin and end it.
#pragma once

#include "commands/inspect/options.h"
#include "commands/planning/script.h"

namespace probec {

struct WatchedValue {
    std::string label; // as the user wrote it
    // With --from, the name of the argument that has the value. Otherwise the variable.
    std::string argument;
    Argument variable;
    std::shared_ptr<const Target> target;
};

struct WritePlan {
    Plan plan; // the probe of --from, if there is one, and then that of --until
    bool has_from = false;
    std::vector<WatchedValue> values;
};

// Hidden arguments of --from: the object that has the first value, and the address of each.
constexpr const char* owner_argument = "(owner)";

Script read_writes(const WatchOptions& options);
WritePlan plan_writes(const WatchOptions& options, const Script& script, Resolver& resolver);

} // namespace probec
