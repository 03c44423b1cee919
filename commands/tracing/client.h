#pragma once

#include "commands/tracing/event_maker.h"
#include "loader/loader.h"
#include "output/printer.h"

namespace probec {

// The hooks by which a command customises a run. The base class prints each event.
class Client {
public:
    Client() = default;
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    virtual ~Client() = default;

    // Called once the plan is attached, and before the handlers are enabled.
    virtual void arm(Loader& /*loader*/) {}
    // Called in the child process, just before it becomes the traced command.
    virtual void enter_command() {}
    // Whether its records are timestamped before they enter the ring buffer, so can arrive late.
    [[nodiscard]] virtual bool has_late_records() const { return false; }
    // Called for each record, in time order. `rest` is all that follows the header.
    virtual void take(const probec_record& header, Bytes rest, EventMaker& maker,
                      Printer& printer) {
        printer.add(maker.make(header, rest));
    }
    // Called when every record older than `time` has been delivered.
    virtual void settle(u64 /*time*/, Printer& /*printer*/) {}
    // Called after the last record. It may add warnings to `losses`.
    virtual void finish(Printer& /*printer*/, std::vector<Diagnostic>& /*losses*/) {}
    [[nodiscard]] virtual bool has_enough() const { return false; }
    virtual std::vector<Summary> summaries() { return {}; }
};

} // namespace probec
