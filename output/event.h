// The events and summaries that a run reports. None refers to debug info, so a recording can be
// played back without it.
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
        Output, // from a script's own buffer: a struct's members, or the argument "text" or "hex"
        Call,   // a system call, timed at its entry, with the details "ret" and "duration"
        CallBegun, // a system call that has not returned yet; shown only in text output
        CallContinued,
        // A function's Entry has the detail "depth". Its Return also has "duration", and perhaps
        // "changes", whose members each have an "old" and a "new".
        Entry,
        Return,
        Line,    // a source line ran; details "depth", "file", "line", "source", "changes"
        Change,  // a watched object changed; details "event", "object", "function", "changes"
        Failure, // a failed call or a dropped packet; its details have the "chain" that explains it
        Write,   // to a watched address; details "event", "object", "address", "old", "new",
                 // "function"
    };

    static constexpr Kind last_kind = Kind::Write;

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

// A snapshot of aggregated data: globals, a map, counts or a histogram.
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
