/* Scratch memory for data that does not fit on the 512-byte BPF stack. */
#ifndef PROBEC_LOADER_SCRATCH_H
#define PROBEC_LOADER_SCRATCH_H

#include "loader/bpf/common.h"

/* Each value is a slot: an in-use word, then the scratch space. The loader sets the sizes. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
} probec_scratch SEC(".maps");

/* Claims a slot, or returns NULL. Each CPU has a few, for hits that nest there. Any number of tasks
 * can be preempted in a uprobe's program while holding one, so there are shared spares. */
static __always_inline __u64* claim_scratch(void) {
    const __u32 own = bpf_get_smp_processor_id() * PROBEC_SLOTS_PER_CPU;
#pragma clang loop unroll(disable)
    for (__u32 turn = 0; turn < PROBEC_SLOTS_PER_CPU + config.spare_tries; turn++) {
        const __u32 slot =
            turn < PROBEC_SLOTS_PER_CPU
                ? own + turn
                : config.first_spare_slot + (bpf_get_prandom_u32() % config.spare_slots);
        __u64* in_use = bpf_map_lookup_elem(&probec_scratch, &slot);
        if (in_use && !__sync_lock_test_and_set(in_use, 1))
            return in_use + 1;
    }
    __sync_fetch_and_add(&state.starved, 1);
    return 0;
}

static __always_inline void release_scratch(__u64* scratch) {
    __sync_lock_test_and_set(scratch - 1, 0); /* which no earlier access can pass */
}

#endif
