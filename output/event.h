// What a run reports. None of it refers to debug info, so a recording holds it as it is.
#pragma once

#include "common/model/frame.h"
#include "common/model/reason.h"
#include "output/value.h"

namespace probec {

// What the events of one site have in common.
struct Origin {
    std::string name;
    std::string group;
    std::string site; // "[module:]symbol+offset", or empty
    Reason doubt;
    u64 address = 0; // or 0
};

struct Event {
    // Recordings store these numbers.
    enum class Kind : u8 {
        Hit,
        Printk, // this and the next have the one argument "message"
        Printf,
        Output,    // from bpf_perf_event_output, with the argument "text" or "hex"
        Call,      // a system call, with the details "ret" and "duration"; its time is its entry's
        CallBegun, // one that has not returned yet; only text shows it
        CallContinued,
        // A function's call has the detail "depth". Its return has "duration" too, and perhaps
        // "changes", whose members each have an "old" and a "new".
        Entry,
        Return,
        Line,   // of a call, with the details "depth", "file", "line", "source" and "changes"
        Change, // of an object, with the details "event", "object", "function" and "changes"
    };

    static constexpr Kind last_kind = Kind::Change;

    Kind kind = Kind::Hit;
    u64 time = 0;
    u32 cpu = 0;
    u32 pid = 0;
    u32 tid = 0;
    bool in_interrupt = false;
    std::string comm;
    const Origin* origin = nullptr;
    Value::Members arguments;
    Value::Members details; // what its kind adds, such as a duration
    std::optional<CallStack> stack;
};

// A table of what has been gathered so far.
struct Summary {
    // Recordings store these numbers too. A histogram's keys have a "min" and a "max", and the
    // values of a Table have a member for each column.
    enum class Kind : u8 { Globals, Map, Count, Histogram, Table };
    struct Row {
        Value key;
        Value value;
    };

    Kind kind = Kind::Map;
    u64 time = 0;
    std::string name;
    std::vector<Row> rows;
};

} // namespace probec
