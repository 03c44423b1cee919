/* The example, and a timer of its function, as one would write them for libbpf. Define one of
 * KPROBE, FENTRY and DURATION. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} events SEC(".maps");

static __always_inline int on_call(long pid, long policy, const void* parameters) {
    int priority = 0;
    if (bpf_probe_read_user(&priority, sizeof priority, parameters) || priority <= 0)
        return 0;
    int event[] = {(int)pid, (int)policy, priority};
    bpf_ringbuf_output(&events, event, sizeof event, 0);
    return 0;
}

#if defined(FENTRY)

SEC("fentry/do_sched_setscheduler")
int on_entry(const long* arguments) {
    return on_call(arguments[0], arguments[1], (void*)arguments[2]);
}

#elif defined(DURATION)

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, __u64);
} starts SEC(".maps");

SEC("fentry/do_sched_setscheduler")
int on_entry(void) {
    const __u64 task = bpf_get_current_pid_tgid();
    const __u64 now = bpf_ktime_get_ns();
    bpf_map_update_elem(&starts, &task, &now, BPF_ANY);
    return 0;
}

SEC("fexit/do_sched_setscheduler")
int on_exit(void) {
    const __u64 task = bpf_get_current_pid_tgid();
    const __u64* start = bpf_map_lookup_elem(&starts, &task);
    if (!start)
        return 0;
    __u64 duration = bpf_ktime_get_ns() - *start;
    bpf_map_delete_elem(&starts, &task);
    if (duration > 1000000000)
        bpf_ringbuf_output(&events, &duration, sizeof duration, 0);
    return 0;
}

#else

/* The function's parameters are in the first three argument registers of x86-64. */
SEC("kprobe/do_sched_setscheduler")
int on_entry(const long* registers) {
    enum { DX = 12, SI, DI };
    return on_call(registers[DI], registers[SI], (void*)registers[DX]);
}

#endif

const char bench_license[] SEC("license") = "Dual MIT/GPL";
