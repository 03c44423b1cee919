/* The BPF runtime: the routines that variants call, and programs that track forks and modules. */

#include "loader/bpf/ftrace.h"
#include "loader/bpf/held.h"
#include "loader/bpf/kept.h"
#include "loader/bpf/marks.h"
#include "loader/bpf/paths.h"
#include "loader/bpf/printf.h"
#include "loader/bpf/printk.h"
#include "loader/bpf/returns.h"
#include "loader/bpf/sections.h"
#include "loader/bpf/site.h"
#include "loader/bpf/stack.h"
#include "loader/bpf/tallies.h"
#include "loader/bpf/tasks.h"

ROUTINE int probec_admit(void) {
    return admits_current();
}

/* For each sampled probe, the hits that this CPU is still to pass over. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} probec_samples SEC(".maps");

ROUTINE int probec_sample(__u32 counter, __u32 period) {
    __u32* left = bpf_map_lookup_elem(&probec_samples, &counter);
    if (!left)
        return 0;
    const __u32 before = *left;
    *left = (before ? before : period) - 1;
    return !before;
}

ROUTINE __u64* probec_claim(void) {
    return claim_scratch();
}

/* Stores the user's thread pointer, or fails as a read helper does. */
ROUTINE long probec_thread_pointer(__u64* pointer) {
    const __u64 at = config.task_thread_pointer;
    return bpf_probe_read_kernel(pointer, sizeof *pointer,
                                 (const void*)(at ? bpf_get_current_task() + at : 0));
}

/* Counts a hit whose --if condition needed an unavailable value. Returns 0, for false. */
ROUTINE int probec_undecided(void) {
    __sync_fetch_and_add(&state.undecided, 1);
    return 0;
}

static __always_inline void fill_record(void* context, struct probec_record* record,
                                        const void* payload, __u64 size) {
    record->site = site_of(context);
    if (config.admits_all && config.follows_tasks)
        record->is_followed = current_is_followed();
    bpf_probe_read_kernel(record + 1, size, payload);
    add_stack(context, record, size, 1);
}

static __always_inline int send_payload(void* context, const void* payload, __u64 size,
                                        __u16 kind) {
    struct probec_record* record = hold_record(kind, size + stack_bytes());
    if (record) {
        fill_record(context, record, payload, size);
    } else if (begin_record(&record, kind, size + stack_bytes())) {
        fill_record(context, record, payload, size);
        end_record(record);
    }
    return 0;
}

ROUTINE int probec_record(void* context, const void* payload, __u64 size) {
    return send_payload(context, payload, size, PROBEC_RECORD_HIT);
}

ROUTINE int probec_announce(void* context, const void* payload, __u64 size) {
    return send_payload(context, payload, size, PROBEC_RECORD_ENTRY);
}

static __always_inline int wake_reader(__u16 kind) {
    struct probec_record* record;
    if (begin_record(&record, kind, 0))
        bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
    return 0;
}

/* A probe cannot sleep, so this spins. Unwinding the stack is what takes the time: it is the
 * slowest helper that does no harm, and the verifier walks every turn. */
ROUTINE int probec_await(void* context, const void* payload, __u64 size, __u64 address) {
    enum { TURNS = 512, PATIENCE = 1000000000 };
    struct probec_record* record;
    __u64 frames[16];
    if (bpf_map_lookup_elem(&probec_marks, &address) ||
        !begin_record(&record, PROBEC_RECORD_HIT, size + stack_bytes()))
        return 0;
    const __u64 deadline = record->time + PATIENCE;
    fill_record(context, record, payload, size);
    bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
#pragma clang loop unroll(disable)
    for (int turn = 0; turn < TURNS; turn++) {
        if (bpf_map_lookup_elem(&probec_marks, &address) || bpf_ktime_get_ns() > deadline)
            break;
#pragma clang loop unroll(full)
        for (int call = 0; call < 16; call++)
            bpf_get_stack(context, frames, sizeof frames, 0);
    }
    return 0;
}

ROUTINE int probec_exit(int status) {
    state.enabled = 0;
    if (!state.exit_requested)
        state.exit_status = status;
    state.exit_requested = 1;
    return wake_reader(PROBEC_RECORD_EXIT);
}

SEC("raw_tp/module_load")
int probec_module(void) {
    __sync_fetch_and_add(&state.module_changes, 1);
    return wake_reader(PROBEC_RECORD_MODULE);
}

SEC("raw_tp/module_load")
int probec_layout(struct bpf_raw_tracepoint_args* context) {
    note_sections(context->args[0]);
    return 0;
}

SEC("tp/task/task_newtask")
int probec_new_id(void* record) {
    note_new_id(read_int((__u64)record + config.new_thread_id_at));
    return 1; /* 0 would suppress the samples of other users of perf events */
}

SEC("raw_tp/task_newtask")
int probec_new_task(struct bpf_raw_tracepoint_args* context) {
    note_new_task(context->args[0]);
    return 0;
}

SEC("raw_tp/sched_process_free")
int probec_free(struct bpf_raw_tracepoint_args* context) {
    const __u64 task = context->args[0];
    bpf_map_delete_elem(&probec_tasks, &task);
    return 0;
}

const char probec_license[] SEC("license") = "Dual MIT/GPL";
