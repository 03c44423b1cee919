/* fentry and fexit programs that measure the runs of another BPF program. */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "commands/stat/bpf/shared.h"

volatile struct probec_profiling profiling;

/* The perf counters, indexed by cpu * PROBEC_COUNTERS + counter. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} probec_counters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct probec_profile);
} probec_profiles SEC(".maps");

struct task_struct {
    unsigned long nvcsw, nivcsw;
} __attribute__((preserve_access_index));

/* Detects preempted runs, whose time and counts would include other tasks' work. */
static __always_inline __u64 context_switches(void) {
    const struct task_struct* task = bpf_get_current_task_btf();
    return task->nvcsw + task->nivcsw;
}

static __always_inline struct probec_profile* own_profile(void) {
    const __u32 first = 0;
    return profiling.enabled ? bpf_map_lookup_elem(&probec_profiles, &first) : 0;
}

/* Returns a negative errno on failure, as when the counter is multiplexed out. */
static __always_inline __s64 read_counter(__u32 index) {
    return (__s64)bpf_perf_event_read(&probec_counters,
                                      (bpf_get_smp_processor_id() * PROBEC_COUNTERS) + index);
}

SEC("fentry")
int probec_begin(void* context) {
    struct probec_profile* profile = own_profile();
    (void)context;
    if (!profile)
        return 0;
    profile->task = bpf_get_current_task();
    profile->switches = context_switches();
    for (__u32 i = 0; i < PROBEC_COUNTERS && profiling.counters >> i; i++)
        profile->starts[i] = read_counter(i);
    profile->began = bpf_ktime_get_ns();
    return 0;
}

SEC("fexit")
int probec_end(void* context) {
    struct probec_profile* profile = own_profile();
    const __u64 now = bpf_ktime_get_ns();
    (void)context;
    if (!profile)
        return 0;
    profile->runs++;
    if (profile->task != bpf_get_current_task() || profile->switches != context_switches())
        return 0;
    profile->task = 0;
    profile->measured++;
    profile->time += now - profile->began;
    for (__u32 i = 0; i < PROBEC_COUNTERS && profiling.counters >> i; i++) {
        const __s64 count = read_counter(i);
        const __u64 is_read = ~(count | profile->starts[i]) >> 63;
        profile->counts[i] += (count - profile->starts[i]) & -is_read;
        profile->counted[i] += is_read;
    }
    return 0;
}

const char probec_license[] SEC("license") = "Dual MIT/GPL";
