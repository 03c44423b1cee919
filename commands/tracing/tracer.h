// A run, from loading to the last event. Every command that traces ends in Tracer::run.
#pragma once

#include "commands/tracing/live.h"
#include "commands/tracing/loaded_script.h"

namespace probec {

// The script as it was saved again under --watch, with its plan.
struct Revision {
    Script script;
    Plan plan;
};

// Returns null if the script was not saved since the last call. It may throw.
using Reloader = std::function<std::unique_ptr<Revision>()>;

class Tracer {
public:
    // Construct it before resolving: it fails early for a bad command or recording path, and notes
    // which modules are loaded.
    explicit Tracer(const TraceOptions& options);

    // Returns the exit status. Each revision from `reloader` takes over once it is attached.
    int run(const Job& job, const Reloader& reloader = {});

private:
    struct Current {
        std::unique_ptr<Revision> revision; // null until the script is first saved
        std::unique_ptr<LoadedScript> loaded;
    };
    bool start(Client& client);
    Current try_reload(const Job& first, const Reloader& reloader);
    bool waits_for_reader(bool is_stalled);

    const TraceOptions& options_;
    Workload workload_;
    ModuleWatch modules_;
    Printer printer_;
    Session* session_ = nullptr; // during `run`
    bool said_stalled_ = false;
};

} // namespace probec
