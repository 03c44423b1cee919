/* The code that every variant calls, and the few programs that run beside them. */

#include "loader/bpf/common.h"
#include "loader/bpf/printk.h"
#include "loader/bpf/tasks.h"

/* A word that says whether the slot is in use, then room for a payload. The loader sets the size.
 */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, PROBEC_SCRATCH_SLOTS);
    __uint(key_size, sizeof(__u32));
} probec_scratch SEC(".maps");

struct call {
    __u64 task;
    __u64 stack_pointer;
    __u64 site;
};

/* The payload as the entry left it, for each call whose return is awaited. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROBEC_OPEN_CALLS);
    __uint(key_size, sizeof(struct call));
} probec_calls SEC(".maps");

/* A uprobe's program can be preempted by another hit on its CPU, so one slot is not enough. */
ROUTINE __u64* probec_claim(void) {
#pragma clang loop unroll(disable)
    for (__u32 slot = 0; slot < PROBEC_SCRATCH_SLOTS; slot++) {
        __u32 key = slot;
        __u64* in_use = bpf_map_lookup_elem(&probec_scratch, &key);
        if (in_use && !__sync_lock_test_and_set(in_use, 1))
            return in_use + 1;
    }
    __sync_fetch_and_add(&state.starved, 1);
    return 0;
}

ROUTINE int probec_record(void* context, const void* payload, __u64 size) {
    struct probec_record* record;
    if (!begin_record(&record, PROBEC_RECORD_HIT, size))
        return 0;
    record->site = (__u32)bpf_get_attach_cookie(context);
    bpf_probe_read_kernel(record + 1, size, payload);
    end_record(record);
    return 0;
}

ROUTINE int probec_save(void* context, const void* payload, __u64 size, __u64 stack_pointer) {
    const struct call call = {bpf_get_current_task(), stack_pointer,
                              bpf_get_attach_cookie(context)};
    (void)size;
    __sync_fetch_and_add(&state.entered, 1);
    /* An older call that never returned must not be taken for this one. */
    if (bpf_map_update_elem(&probec_calls, &call, payload, BPF_ANY))
        bpf_map_delete_elem(&probec_calls, &call);
    return 0;
}

ROUTINE int probec_restore(void* context, void* payload, __u64 size, __u64 stack_pointer) {
    const struct call call = {bpf_get_current_task(), stack_pointer,
                              bpf_get_attach_cookie(context)};
    const void* saved = bpf_map_lookup_elem(&probec_calls, &call);
    if (!saved)
        return 0;
    bpf_probe_read_kernel(payload, size, saved);
    bpf_map_delete_elem(&probec_calls, &call);
    __sync_fetch_and_add(&state.returned, 1);
    return 1;
}

SEC("raw_tp/module_load")
int probec_module(void) {
    struct probec_record* record;
    if (begin_record(&record, PROBEC_RECORD_MODULE, 0))
        bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
    return 0;
}

const char probec_license[] SEC("license") = "Dual MIT/GPL";
