// Orders system calls and other events by their start times.
//
// A call that returns soon is printed as one line, so later events wait for its exit. A slower call
// is printed as begun, and again as continued when it returns.
#pragma once

#include "commands/trace/copy_plan.h"
#include "commands/trace/decode_call.h"
#include "output/printer.h"

namespace probec {

// Takes each system call as it begins and ends, in place of the printer.
struct CallObserver {
    std::function<void(const Event&)> began;
    std::function<void(const Event&, const Call&)> ended;
};

class CallQueue {
public:
    explicit CallQueue(const CallOptions& options, CallObserver observer = {})
        : options_(options), observer_(std::move(observer)) {}

    struct Entry {
        Event event;
        Call call; // has no signature unless the event is a system call
        bool is_over = true;
    };

    // A task is in one system call at a time, so any open call of `task` ends without a result.
    Entry& begin(u64 task, Event event, const CallSignature& signature);
    // Null unless the task is in a call.
    Entry* find(u64 task);
    // `result` is nothing if it is not known.
    void end(u64 task, std::optional<i64> result, u64 time);
    void add(Event event);

    // Prints the entries that are ready, given that every record older than `time` has arrived.
    void release(u64 time, Printer& printer);
    void finish(Printer& printer);

private:
    void print(Entry& entry, Printer& printer) const;

    const CallOptions& options_;
    CallObserver observer_;
    std::deque<std::shared_ptr<Entry>> waiting_;
    std::unordered_map<u64, std::shared_ptr<Entry>> open_;
};

} // namespace probec
