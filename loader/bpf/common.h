/* The runtime's configuration, state and ring buffer, and the helpers that its routines share. */
#ifndef PROBEC_LOADER_COMMON_H
#define PROBEC_LOADER_COMMON_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "loader/bpf/shared.h"

/* A routine is never loaded alone: the linker appends it to each variant that calls it. */
#define ROUTINE SEC("routine")

const volatile struct probec_config config = {};
volatile struct probec_state state = {};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} probec_events SEC(".maps");

static __always_inline __u64 read_word(__u64 address) {
    __u64 word;
    bpf_probe_read_kernel(&word, sizeof word, (const void*)address);
    return word;
}

static __always_inline __u32 read_int(__u64 address) {
    __u32 value;
    bpf_probe_read_kernel(&value, sizeof value, (const void*)address);
    return value;
}

/* On arm64, a user pointer's top byte is a tag. The processor ignores it, but the helpers refuse
 * it. */
static __always_inline const void* untagged(__u64 user_address) {
    return (const void*)(user_address & ((config.kernel_address_mask << 1) - 1));
}

static __always_inline long read_anywhere(void* to, __u32 size, __u64 address) {
    return address & config.kernel_address_mask
               ? bpf_probe_read_kernel(to, size, (const void*)address)
               : bpf_probe_read_user(to, size, untagged(address));
}

static __always_inline long read_string(void* to, __u32 size, __u64 address) {
    return address & config.kernel_address_mask
               ? bpf_probe_read_kernel_str(to, size, (const void*)address)
               : bpf_probe_read_user_str(to, size, untagged(address));
}

/* 1 if low <= c <= high. It has no branch, each of which would double the verifier's work. */
static __always_inline __u64 within(__u64 c, __u64 low, __u64 high) {
    __u64 signs = (low - 1 - c) & (c - high - 1);
    asm volatile("" : "+r"(signs));
    return signs >> 63;
}

/* The number of significant bits in `value`. Branch-free, to spare the verifier. */
static __always_inline __u64 bit_width(__u64 value) {
    __u64 width = 0;
    for (__u64 step = 32; step != 0; step /= 2) {
        const __u64 shift = within(value >> step, 1, 0xffffffff) * step;
        value >>= shift;
        width += shift;
    }
    return width + value;
}

/* The task's ID in probec's PID namespace, or 0. struct pid has a struct upid for each level. */
static __always_inline __u32 number_in_our_namespace(__u64 task) {
    enum { DEEPEST_LEVEL = 32, PAIR_BYTES = 16 };
    const __u64 pid = read_word(task + config.task_thread_pid);
    const __u32 levels = read_int(pid + config.pid_level);
    for (__u64 level = 1; level <= DEEPEST_LEVEL && level <= levels; level++) {
        const __u64 pair = pid + config.pid_numbers + (level * PAIR_BYTES);
        if (read_int(read_word(pair + 8) + config.namespace_inum) == config.namespace_inode)
            return read_int(pair);
    }
    return 0;
}

/* As bpf_get_current_pid_tgid, but in probec's PID namespace. */
static __always_inline __u64 current_ids(void) {
    struct bpf_pidns_info ids;
    if (!config.namespace_inode)
        return bpf_get_current_pid_tgid();
    if (!bpf_get_ns_current_pid_tgid(config.namespace_device, config.namespace_inode, &ids,
                                     sizeof ids))
        return (__u64)ids.tgid << 32 | ids.pid;
    /* bpf_get_ns_current_pid_tgid() fails for a task in a nested namespace, so walk struct pid. */
    if (!config.task_thread_pid)
        return 0;
    const __u64 task = bpf_get_current_task();
    return (__u64)number_in_our_namespace(read_word(task + config.task_group_leader)) << 32 |
           number_in_our_namespace(task);
}

static __always_inline __u8 current_context(void) {
    enum { SERVING_SOFTIRQ = 0x100 };
    __u64 base = 0;
    if (config.preempt_count_kind == PROBEC_COUNT_UNKNOWN)
        return PROBEC_CONTEXT_UNKNOWN;
    if (config.preempt_count_kind == PROBEC_COUNT_PER_CPU)
        base = read_word(config.per_cpu_offsets + (bpf_get_smp_processor_id() * sizeof base));
    else
        base = bpf_get_current_task();
    const __u32 count = read_int(base + config.preempt_count_at);
    const __u32 softirqs = config.task_softirq_count
                               ? read_int(bpf_get_current_task() + config.task_softirq_count)
                               : count;
    /* A kprobe's own breakpoint adds one NMI and one hardirq to preempt_count. The fourth NMI bit
     * is masked off, as it can be PREEMPT_NEED_RESCHED. */
    const __u32 hardirqs = count >> config.hardirq_shift & 15;
    const __u32 nmis = count >> config.hardirq_shift >> 4 & 7;
    return (softirqs & SERVING_SOFTIRQ) || hardirqs > nmis || nmis > 1;
}

/* A breakpoint runs in NMI context, where bpf_ringbuf_reserve() fails if another CPU holds the ring
 * buffer's lock. Unless the buffer is full, this spins briefly and returns 1 to ask for a retry. */
static __always_inline int pause_for_buffer(int pause, __u64 size) {
    enum { LONGEST_PAUSE = 256, STRIDE = 16 };
    if (pause > LONGEST_PAUSE ||
        bpf_ringbuf_query(&probec_events, BPF_RB_AVAIL_DATA) + size >= config.full_bytes)
        return 0;
#pragma clang loop unroll(disable)
    for (int i = 1; i < pause; i += STRIDE) { /* fewer iterations for the verifier to walk */
#pragma clang loop unroll(full)
        for (int call = 0; call < STRIDE; call++)
            bpf_ktime_get_ns();
    }
    return 1;
}

/* Fills in a record's header, except for its time. */
static __always_inline void describe_task(struct probec_record* record, __u16 kind) {
    const __u64 ids = current_ids();
    record->site = 0;
    record->cpu = bpf_get_smp_processor_id();
    record->pid = ids >> 32;
    record->tid = (__u32)ids;
    record->kind = kind;
    record->context = current_context();
    record->is_followed = 1;
    record->stack_bytes = 0;
    bpf_get_current_comm(record->comm, sizeof record->comm);
}

/* Reserves a record and fills in its header. Success is the return value, and not a non-null
 * pointer, because Linux 6.1's verifier takes a second NULL check for a reference leak. */
static __always_inline int begin_record(struct probec_record** made, __u16 kind, __u64 size) {
    struct probec_record* record = 0;
    size += sizeof *record;
#pragma clang loop unroll(disable)
    for (int pause = 1; !(record = bpf_ringbuf_reserve(&probec_events, size, 0)); pause *= 4) {
        if (!pause_for_buffer(pause, size)) {
            __sync_fetch_and_add(&state.lost, 1);
            return 0;
        }
    }
    *made = record;
    record->time = bpf_ktime_get_ns();
    describe_task(record, kind);
    return 1;
}

/* The reader polls many times a second, so it is woken only as the ring buffer passes wake_bytes.
 * Beyond that it is busy anyway, and each wake-up costs the traced task an interrupt. */
static __always_inline __u64 wake_flag(void) {
    const __u64 waiting = bpf_ringbuf_query(&probec_events, BPF_RB_AVAIL_DATA);
    return waiting - config.wake_bytes < config.wake_bytes / 8 ? BPF_RB_FORCE_WAKEUP
                                                               : BPF_RB_NO_WAKEUP;
}

static __always_inline void end_record(struct probec_record* record) {
    bpf_ringbuf_submit(record, wake_flag());
}

#endif
