// The ways in which a program is attached. Each is a row of plain data with one function, in a file
// of its own. attach_plan.cpp chooses among them.
#pragma once

#include "common/base/fd.h"
#include "loader/attach/address_book.h"
#include <bpf/bpf.h>
#include <span>

namespace probec {

class SyscallDispatch;
struct Mechanism;

// One program on one address or tracepoint.
struct AttachPoint {
    const Mechanism* mechanism = nullptr;
    size_t site_index = 0;
    const Site* site = nullptr;
    RelativeAddress address;
    bool on_entry = false; // it takes the program that a return site runs at the function's entry
    bool uses_context = false; // the handler does
    u32 cookie_flags = 0;      // those of common/model/cookie.h

    [[nodiscard]] u64 cookie() const {
        return u64{cookie_flags} << PROBEC_COOKIE_SHIFT | site_index;
    }
};

struct AttachRequest {
    std::span<const AttachPoint> points; // one, unless the mechanism batches
    int program = -1;
    AddressBook& addresses;
    SyscallDispatch& dispatch;
};

struct Attachment {
    Fd link; // closing it detaches; there may be none even on success
    int error = 0;
};

struct Mechanism {
    std::string_view name;
    bpf_prog_type program_type{};
    bpf_attach_type attach_type{};
    Attachment (*attach)(const AttachRequest&) = nullptr; // null if the program is only loaded
    const char* pmu = nullptr;                            // that the kernel must have
    const Mechanism* fallback = nullptr;                  // for a point that this one fails at
    bool batches = false; // it takes all the points of a program at once, or none
};

namespace mechanism {
extern const Mechanism kprobe, kretprobe, kprobe_multi, uprobe, uretprobe, tracepoint,
    syscall_dispatch, raw_tracepoint, tp_btf, fentry, fexit, tail_call, test_run;
}

} // namespace probec
