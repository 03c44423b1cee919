// Puts calls and other events in the order in which they began.
//
// A call is one line if it returns soon, so what comes after its entry waits for that. One that
// takes longer is shown as begun, and again as continued once it returns.
#pragma once

#include "commands/trace/copy_plan.h"
#include "commands/trace/decode_call.h"
#include "output/printer.h"

namespace probec {

class CallQueue {
public:
    explicit CallQueue(const CallOptions& options) : options_(options) {}

    struct Entry {
        Event event;
        Call call; // without a signature for any other event
        bool is_over = true;
    };

    // A task has one call at a time, so an earlier one is over without a result.
    Entry& begin(u64 task, Event event, const CallSignature& signature);
    // Null unless the task is in a call.
    Entry* find(u64 task);
    // `result` is nothing if it is not known.
    void end(u64 task, std::optional<i64> result, u64 time);
    void add(Event event);

    // All records from before `time` have come.
    void release(u64 time, Printer& printer);
    void finish(Printer& printer);

private:
    void print(Entry& entry, Printer& printer) const;

    const CallOptions& options_;
    std::deque<std::shared_ptr<Entry>> waiting_;
    std::unordered_map<u64, std::shared_ptr<Entry>> open_;
};

} // namespace probec
