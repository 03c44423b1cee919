#pragma once

#include "commands/tracing/event_maker.h"
#include "loader/loader.h"
#include "output/printer.h"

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

} // namespace probec
