/* Memory for what does not fit on BPF's stack. */
#ifndef PROBEC_LOADER_SCRATCH_H
#define PROBEC_LOADER_SCRATCH_H

#include "loader/bpf/common.h"

/* A word that says whether the slot is in use, and then the room. The loader sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, PROBEC_SCRATCH_SLOTS);
    __uint(key_size, sizeof(__u32));
} probec_scratch SEC(".maps");

/* A uprobe's program can be preempted by another hit on its CPU, so one slot is not enough. */
static __always_inline __u64* claim_scratch(void) {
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

static __always_inline void release_scratch(__u64* scratch) {
    *(volatile __u64*)(scratch - 1) = 0;
}

#endif
