// The attach mechanisms: kprobe, uprobe, tracepoint, fentry and so on. Each is a constant
// Mechanism, defined next to its attach function. attach_plan.cpp chooses among them.
#pragma once

#include "common/base/fd.h"
#include "common/model/trampoline.h"
#include "loader/attach/address_book.h"
#include <bpf/bpf.h>
#include <span>

namespace probec {

class KprobeEvents;
class SyscallDispatch;
struct Mechanism;

// One program on one address or tracepoint.
struct AttachPoint {
    const Mechanism* mechanism = nullptr;
    size_t site_index = 0;
    const Site* site = nullptr;
    RelativeAddress address;
    bool on_entry = false;                       // attach the entry program of a return site
    bool uses_context = false;                   // the handler reads its ctx parameter
    u32 cookie_flags = 0;                        // see common/model/cookie.h
    std::optional<size_t> keeper;                // attach this one of the site's keepers instead
    std::optional<TrampolineContext> trampoline; // for a spec's site that uses fentry or fexit

    [[nodiscard]] u64 cookie() const {
        return u64{cookie_flags} << PROBEC_COOKIE_SHIFT | site_index;
    }
};

struct AttachRequest {
    std::span<const AttachPoint> points; // one, unless the mechanism batches
    int program = -1;
    AddressBook& addresses;
    SyscallDispatch& dispatch;
    KprobeEvents& events;
};

struct Attachment {
    Fd link; // closing it detaches; there may be none even on success
    int error = 0;
    std::vector<Fd> other_links; // where it takes one for each CPU
};

struct Mechanism {
    std::string_view name;
    bpf_prog_type program_type{};
    bpf_attach_type attach_type{};
    Attachment (*attach)(const AttachRequest&) = nullptr; // null if the program is only loaded
    const char* pmu = nullptr;                            // the PMU that it needs, if any
    const Mechanism* fallback = nullptr;                  // tried where this mechanism fails
    bool batches = false; // attaches all of a program's points in one call, all or none
};

namespace mechanism {
extern const Mechanism kprobe, kretprobe, kprobe_multi, early_kprobe, early_kretprobe, breakpoint,
    sampling, uprobe, uretprobe, tracepoint, syscall_dispatch, raw_tracepoint, tp_btf, fentry,
    fexit, tail_call, test_run;
}

} // namespace probec
