#include "loader/attach/links.h"
#include "loader/map.h"
#include "loader/perf_event.h"
#include <sched.h>

namespace probec {

Attachment link_from(int result) {
    return {Fd(result), result < 0 ? -result : 0};
}

// The program runs for every task on every CPU, whichever CPU the perf event is opened on. That CPU
// only has to be online, so the current one is used.
Attachment link_perf_event(const perf_event_attr& event, int program, u64 cookie) {
    return link_perf_event(event, program, cookie, static_cast<u32>(sched_getcpu()));
}

Attachment link_perf_event(const perf_event_attr& event, int program, u64 cookie, u32 cpu) {
    const Fd probe = open_perf_event(event, cpu);
    if (!probe)
        return {{}, errno};
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.perf_event.bpf_cookie = cookie;
    return link_from(bpf_link_create(program, probe.get(), BPF_PERF_EVENT, &options));
}

Attachment link_on_each_cpu(const perf_event_attr& event, int program, u64 cookie) {
    Attachment all;
    for (u32 cpu = 0; cpu < possible_cpus(); cpu++) {
        Attachment one = link_perf_event(event, program, cookie, cpu);
        if (one.link)
            all.other_links.push_back(std::move(one.link));
        else if (one.error != ENODEV) // which is for an offline CPU
            return one;
    }
    return all;
}

Attachment link_tracepoint(u64 id, int program, u64 cookie) {
    return link_perf_event({.type = PERF_TYPE_TRACEPOINT, .config = id}, program, cookie);
}

u64 skipped_hits(const Fd& link) {
    // The layout of struct bpf_link_info, whose `missed` fields older headers lack. An older kernel
    // leaves them zero.
    struct {
        u32 type;
        u32 ids[3];
        u32 event_type;
        u32 unused[3];
        u64 missed_by_multi;
        u64 address;
        u64 missed_by_kprobe;
    } info{};
    // BPF_PERF_EVENT_KPROBE. A kretprobe's misses are already reported as missed returns.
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
