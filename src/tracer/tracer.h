// A run, from loading to the last event. Every command that traces is a client of this.
#pragma once

#include "kernel/running.h"
#include "loader/loader.h"
#include "script/script.h"
#include "tracer/event_maker.h"
#include "tracer/module_watch.h"
#include "tracer/printer.h"
#include "tracer/workload.h"

namespace probec {

// What a command adds to a run. As it is, it prints each event.
class Client {
public:
    Client() = default;
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    virtual ~Client() = default;

    // Once the plan is attached, and before the switch is turned on.
    virtual void arm(Loader& /*loader*/) {}
    // Whether it has records that get their time before their room, and so can come a little late.
    [[nodiscard]] virtual bool has_late_records() const { return false; }
    // Records come in the order of their times. `rest` is all that follows the header.
    virtual void take(const probec_record& header, Bytes rest, EventMaker& maker,
                      Printer& printer) {
        printer.add(maker.make(header, rest));
    }
    // All records from before `time` have come.
    virtual void settle(u64 /*time*/, Printer& /*printer*/) {}
    // No more will. It may add to the `losses`.
    virtual void finish(Printer& /*printer*/, std::vector<Diagnostic>& /*losses*/) {}
    [[nodiscard]] virtual bool has_enough() const { return false; }
    virtual std::vector<Summary> summaries() { return {}; }
};

// Gives the script as it has been saved since the last call, or nothing. It may throw.
using Reloader = std::function<std::optional<Script>()>;

class Tracer {
public:
    // Fails for what can be told at once: privileges, the command, and the recording's path.
    Tracer(const TraceOptions& options, const Script& script, const ResolverOptions& target);

    [[nodiscard]] Resolver& resolver() { return resolver_; }
    // Gives the exit status. An `observer` is armed and adds summaries, but gets no records.
    int run(Plan& plan, Client& client, Client* observer = nullptr);
    // Goes on with each script that `reloader` gives, once that is attached.
    void reload_with(Reloader reloader) { reloader_ = std::move(reloader); }

private:
    class Running;

    struct Edition;

    std::unique_ptr<Edition> try_reload(Client& client);
    bool waits_for_reader(bool is_stalled);

    const TraceOptions& options_;
    const Script& script_;
    ResolverOptions target_;
    Reloader reloader_;
    Workload workload_;
    ModuleWatch modules_;
    Resolver resolver_;
    Printer printer_;
    Edition* current_ = nullptr; // during `run`
    bool said_stalled_ = false;
};

} // namespace probec
