/* Records the result of each function that a traced task calls. */

#include "commands/why/bpf/shared.h"
#include "loader/bpf/tasks.h"

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 25);
} probec_results SEC(".maps");

SEC("kretprobe.multi")
int probec_returned(void* context) {
    if (!admits_current())
        return 0;
    const __u32 thread = bpf_get_current_pid_tgid();
    struct probec_result result = {bpf_ktime_get_ns(), bpf_get_func_ip(context),
                                   read_word((__u64)context + config.result_at),
                                   thread ? thread : ~bpf_get_smp_processor_id(), 0};
    bpf_ringbuf_output(&probec_results, &result, sizeof result, BPF_RB_NO_WAKEUP);
    return 0;
}

const char probec_license[] SEC("license") = "Dual MIT/GPL";
