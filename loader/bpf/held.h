/* Holds a task's records until a call's condition is decided, so that the records of calls that
 * fail it take no room in the ring buffer.
 *
 * This only spares the buffer: user space applies the verdict too. So records go straight to the
 * buffer if no slot is free, or once theirs is full. */
#ifndef PROBEC_LOADER_HELD_H
#define PROBEC_LOADER_HELD_H

#include "loader/bpf/common.h"

struct held {
    __u64 task;  /* 0 if the slot is free */
    __u32 depth; /* of the open calls */
    __u32 has_sent;
    __u32 used;
    __u32 count; /* of the records */
    struct probec_record batch;
    char records[];
};

/* The loader sets the sizes. A value has room for one record past PROBEC_HELD_BYTES. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
} probec_held SEC(".maps");

/* A slot that `owner` has, of those that the current task may use. */
static __always_inline struct held* find_held(__u64 owner) {
    enum { CHOICES = 4 };
    const __u32 first = bpf_get_current_task() * 0x9e3779b97f4a7c15 >> 40;
#pragma clang loop unroll(disable)
    for (__u32 turn = 0; turn < CHOICES; turn++) {
        const __u32 slot = (first + turn) % PROBEC_HOLDING_TASKS;
        struct held* held = bpf_map_lookup_elem(&probec_held, &slot);
        if (held && held->task == owner)
            return held;
    }
    return 0;
}

static __always_inline void send_held(struct held* held) {
    __u64 used = held->used;
    const __u32 count = held->count;
    held->used = held->count = 0;
    held->has_sent = 1;
    held->batch.kind = PROBEC_RECORD_BATCH;
    barrier_var(used);
    if (used && used <= PROBEC_HELD_BYTES + config.held_record_bytes &&
        bpf_ringbuf_output(&probec_events, &held->batch, sizeof held->batch + used, wake_flag()))
        __sync_fetch_and_add(&state.lost, count);
}

/* As begin_record(), and returns 0 if the task holds none. The record needs no end_record(). */
static __always_inline struct probec_record* hold_record(__u16 kind, __u64 size) {
    size += sizeof(struct probec_record);
    struct held* held = config.held_record_bytes ? find_held(bpf_get_current_task()) : 0;
    if (!held || size + sizeof size > config.held_record_bytes)
        return 0;
    if (held->used > PROBEC_HELD_BYTES)
        send_held(held);
    __u64 used = held->used;
    barrier_var(used);
    if (used > PROBEC_HELD_BYTES)
        return 0;
    __u64* head = (__u64*)(held->records + used);
    *head = size;
    held->used = used + sizeof size + size;
    held->count++;
    struct probec_record* record = (void*)(head + 1);
    record->time = bpf_ktime_get_ns();
    describe_task(record, kind);
    return record;
}

ROUTINE int probec_hold(void) {
    const __u64 task = bpf_get_current_task();
    struct held* held = find_held(task);
    if (held) {
        held->depth++;
        return 0;
    }
    held = find_held(0);
    if (held && !__sync_val_compare_and_swap(&held->task, 0, task)) {
        held->depth = 1;
        held->used = held->count = held->has_sent = 0;
    }
    return 0;
}

/* Returns whether user space needs the record of this return. */
ROUTINE int probec_release(__u64 verdict) {
    struct held* held = find_held(bpf_get_current_task());
    if (!held)
        return 1;
    if (verdict || (held->has_sent && held->depth == 1))
        send_held(held);
    const __u32 is_needed = held->has_sent || held->depth > 1;
    if (!--held->depth)
        *(volatile __u64*)&held->task = 0;
    return (int)is_needed;
}

#endif
