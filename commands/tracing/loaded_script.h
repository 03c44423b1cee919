#pragma once

#include "commands/tracing/client.h"
#include "commands/tracing/module_watch.h"
#include "commands/tracing/options.h"
#include "commands/tracing/overhead.h"
#include "loader/session/session.h"
#include "loader/session/unused_files.h"
#include "loader/session/workload.h"

namespace probec {

// What a command passes to Tracer::run.
struct Job {
    Plan& plan;
    Resolver& resolver; // for modules that are loaded later, and for symbols
    Client& client;
    Client* observer = nullptr;     // --stat: is armed and adds summaries, but gets no records
    std::vector<int> excluded_pids; // in addition to TraceOptions::filtered_pids
};

// One loaded version of a script, with its session and event loop. Each reload makes another.
class LoadedScript {
public:
    // Loads and attaches the job. Its handlers stay disabled.
    LoadedScript(Job job, const TraceOptions& options, Workload& workload, ModuleWatch& modules,
                 Printer& printer);

    [[nodiscard]] Session& session() { return session_; }
    // The event loop. Runs until the run is over, `deadline` passes or `gives_way` returns true.
    void trace(u64 deadline, const std::function<bool()>& gives_way);
    void pass_on_records();
    // Detaches, prints the last events and the summaries, and returns warnings about losses.
    std::vector<Diagnostic> finish();

private:
    void receive(const probec_record& header, Bytes rest);
    void check_cpus_and_reader();
    void summarise();

    Job job_;
    const TraceOptions& options_;
    Workload& workload_;
    ModuleWatch& modules_;
    Printer& printer_;
    Session session_;
    OverheadWatch overhead_;
    std::unique_ptr<UnusedFiles> unused_files_;
    std::unique_ptr<EventMaker> maker_;
    u64 module_changes_ = 0;
};

} // namespace probec
