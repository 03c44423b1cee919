/* The example, as one would write it for libbpf. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} events SEC(".maps");

/* The function's parameters are in the first three argument registers of x86-64. */
SEC("kprobe/do_sched_setscheduler")
int on_setscheduler(long* registers) {
    enum { DX = 12, SI, DI };
    int priority = 0;
    if (bpf_probe_read_user(&priority, sizeof priority, (void*)registers[DX]) || priority <= 0)
        return 0;
    int event[] = {(int)registers[DI], (int)registers[SI], priority};
    bpf_ringbuf_output(&events, event, sizeof event, 0);
    return 0;
}

const char bench_license[] SEC("license") = "Dual MIT/GPL";
