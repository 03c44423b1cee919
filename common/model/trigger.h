#pragma once

#include "common/base/ints.h"

#include <string>

namespace probec {

// What makes a handler run.
struct Trigger {
    enum class Kind : u8 {
        Address, // a kprobe or uprobe at the site's address
        Tracepoint,
        Kprobe, // this and the next eleven come only from libbpf-style section names
        Kretprobe,
        RawTracepoint,
        TypedTracepoint,
        Fentry,
        Fexit,
        PerfEvent,
        KprobeMulti, // this and the next four have a site for each address
        KretprobeMulti,
        Uprobe,
        Uretprobe,
        Usdt,
        TailCall,
        Begin, // probec itself runs this and the next two
        End,
        Interval,
    };
    Kind kind = Kind::Address;
    std::string name; // "sched:sched_switch", or a symbol
    // A tracepoint's ID, a kprobe's offset, a rate in Hz, or an interval in nanoseconds.
    u64 number = 0;
    bool records = true; // the handler gets arguments, and its result decides if they are recorded

    [[nodiscard]] bool is_address() const { return kind == Kind::Address; }
    [[nodiscard]] bool has_address() const {
        return is_address() || (kind >= Kind::KprobeMulti && kind <= Kind::Usdt);
    }
    [[nodiscard]] bool is_tracepoint() const { return kind == Kind::Tracepoint; }
    [[nodiscard]] bool is_tail_call() const { return kind == Kind::TailCall; }
    [[nodiscard]] bool is_attached() const { return kind < Kind::TailCall; }
};

} // namespace probec
