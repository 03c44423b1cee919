// Creates the BPF links that the attach mechanisms use.
#pragma once

#include "loader/attach/mechanism.h"
#include <linux/perf_event.h>

namespace probec {

// `result` is a descriptor or a negative errno.
Attachment link_from(int result);
Attachment link_perf_event(const perf_event_attr& event, int program, u64 cookie);
// On one CPU, for an event that counts only there.
Attachment link_perf_event(const perf_event_attr& event, int program, u64 cookie, u32 cpu);
Attachment link_on_each_cpu(const perf_event_attr& event, int program, u64 cookie);
Attachment link_tracepoint(u64 id, int program, u64 cookie);

// The `missed` count of a kprobe or kprobe-multi link. It is 0 before Linux 6.7.
u64 skipped_hits(const Fd& link);

} // namespace probec
