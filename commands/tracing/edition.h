#pragma once

#include "commands/tracing/client.h"
#include "commands/tracing/module_watch.h"
#include "commands/tracing/options.h"
#include "loader/session/session.h"
#include "loader/session/unused_files.h"
#include "loader/session/workload.h"

namespace probec {

// What a command hands over to be run.
struct Job {
    Plan& plan;
    Resolver& resolver; // for modules that are loaded later, and for symbols
    Client& client;
    const BpfObject* object = nullptr;
    Client* observer = nullptr;     // it is armed and adds summaries, but gets no records
    std::vector<int> excluded_pids; // besides the options'
};

// One version of a script, from its session to its events. A run has several if it reloads.
class Edition {
public:
    // Loads and attaches the job. Its handlers stay off.
    Edition(Job job, const TraceOptions& options, Workload& workload, ModuleWatch& modules,
            Printer& printer);

    [[nodiscard]] Session& session() { return session_; }
    // Passes events on until the run is over, or `gives_way` says so.
    void trace(u64 deadline, const std::function<bool()>& gives_way);
    void pass_on_records();
    // Prints the last events and the summaries, and gives what was missed.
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
    std::unique_ptr<UnusedFiles> unused_files_;
    std::unique_ptr<EventMaker> maker_;
    u64 module_changes_ = 0;
};

} // namespace probec
