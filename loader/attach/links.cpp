#include "loader/attach/links.h"
#include "loader/perf_event.h"
#include <sched.h>

namespace probec {

Attachment link_from(int result) {
    return {Fd(result), result < 0 ? -result : 0};
}

// The program runs for every task on every CPU, whichever CPU the event names. That one only
// has to be online now.
Attachment link_perf_event(const perf_event_attr& event, int program, u64 cookie) {
    const Fd probe = open_perf_event(event, static_cast<u32>(sched_getcpu()));
    if (!probe)
        return {{}, errno};
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.perf_event.bpf_cookie = cookie;
    return link_from(bpf_link_create(program, probe.get(), BPF_PERF_EVENT, &options));
}

Attachment link_tracepoint(u64 id, int program, u64 cookie) {
    return link_perf_event({.type = PERF_TYPE_TRACEPOINT, .config = id}, program, cookie);
}

u64 skipped_hits(const Fd& link) {
    // struct bpf_link_info, as far as older headers lack it. An older kernel leaves zeros.
    struct {
        u32 type;
        u32 ids[3];
        u32 event_type;
        u32 unused[3];
        u64 missed_by_multi;
        u64 address;
        u64 missed_by_kprobe;
    } info{};
    // A return probe's count is of calls without a slot, and those are counted already.
    constexpr u32 plain_kprobe = 3;
    u32 size = sizeof info;
    bpf_obj_get_info_by_fd(link.get(), &info, &size);
    if (info.type == BPF_LINK_TYPE_KPROBE_MULTI)
        return info.missed_by_multi;
    return info.type == BPF_LINK_TYPE_PERF_EVENT && info.event_type == plain_kprobe
               ? info.missed_by_kprobe
               : 0;
}

} // namespace probec
