/* Pairs a function's return with its entry.
 *
 * A call is keyed by its site, its owner and its stack pointer on entry. The owner is the task for
 * a kprobe, and the process for a uprobe, since a user stack can move between threads.
 */
#ifndef PROBEC_LOADER_RETURNS_H
#define PROBEC_LOADER_RETURNS_H

#include "loader/bpf/common.h"

struct call {
    __u64 owner;
    __u64 stack_pointer;
    __u32 site;
    __u32 has_jumped; /* 1 in the key of the extra entry that marks a tail call in progress */
};

/* A direct-mapped table in front of the hashes, which cost several times as much. It is only for
 * the kernel's calls, where no two tasks share a stack pointer: a slot with a call's stack pointer
 * cannot be changed from another CPU. The payload follows each slot. */
struct call_slot {
    struct call call; /* its stack pointer is 0 while the slot is free */
    __u64 spilled;    /* no fewer than the calls of this slot that are in the hashes */
};
_Static_assert(sizeof(struct call_slot) == PROBEC_CALL_SLOT_BYTES, "the loader sizes the slots");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
} probec_quick_calls SEC(".maps");

/* The payload saved on entry, for each other call that has not returned yet. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(key_size, sizeof(struct call));
} probec_calls SEC(".maps");

/* Calls that never return can fill probec_calls. Later calls then go to this LRU hash, which evicts
 * the oldest. It is only the fallback because an LRU map takes more locks. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(key_size, sizeof(struct call));
} probec_late_calls SEC(".maps");

static __always_inline struct call call_at(__u64 cookie, __u64 stack_pointer) {
    const __u64 owner = cookie >> PROBEC_COOKIE_SHIFT & PROBEC_COOKIE_IN_PROGRAM
                            ? bpf_get_current_pid_tgid() >> 32
                            : bpf_get_current_task();
    return (struct call){owner, stack_pointer, (__u32)cookie, 0};
}

static __always_inline struct call_slot* slot_of(const struct call* call) {
    if (!(call->stack_pointer & config.kernel_address_mask))
        return 0;
    const __u64 mixed =
        (call->stack_pointer ^ (call->site * 2 + call->has_jumped)) * 0x9e3779b97f4a7c15;
    const __u32 index = mixed >> (64 - PROBEC_CALL_SLOT_BITS);
    return bpf_map_lookup_elem(&probec_quick_calls, &index);
}

static __always_inline int slot_holds(const struct call_slot* slot, const struct call* call) {
    return slot->call.stack_pointer == call->stack_pointer && slot->call.owner == call->owner &&
           slot->call.site == call->site && slot->call.has_jumped == call->has_jumped;
}

static __always_inline const void* find_call(struct call_slot* slot, const struct call* call) {
    if (slot && slot_holds(slot, call))
        return slot + 1;
    if (slot && !slot->spilled)
        return 0;
    const void* saved = bpf_map_lookup_elem(&probec_calls, call);
    return saved || !state.calls_overflowed ? saved : bpf_map_lookup_elem(&probec_late_calls, call);
}

/* Returns whether either hash had the call. */
static __always_inline int delete_from_hashes(const struct call* call) {
    const int was_there = !bpf_map_delete_elem(&probec_calls, call);
    return (state.calls_overflowed && !bpf_map_delete_elem(&probec_late_calls, call)) || was_there;
}

static __always_inline void forget_call(struct call_slot* slot, const struct call* call) {
    if (!slot)
        delete_from_hashes(call);
    else if (slot_holds(slot, call))
        __sync_lock_test_and_set(&slot->call.stack_pointer, 0); /* after all reads of the payload */
    else if (slot->spilled && delete_from_hashes(call))
        __sync_fetch_and_add(&slot->spilled, -1);
}

/* Saves a call's payload. A stale entry with the same key is always replaced or deleted. */
static __always_inline void keep_call(const struct call* call, const void* payload, __u64 size) {
    struct call_slot* slot = slot_of(call);
    if (slot) {
        forget_call(slot, call);
        if (!__sync_val_compare_and_swap(&slot->call.stack_pointer, 0, call->stack_pointer)) {
            slot->call = *call;
            bpf_probe_read_kernel(slot + 1, size, payload);
            return;
        }
        __sync_fetch_and_add(&slot->spilled, 1);
    }
    if (!bpf_map_update_elem(&probec_calls, call, payload, BPF_ANY))
        return;
    state.calls_overflowed = 1;
    delete_from_hashes(call);
    bpf_map_update_elem(&probec_late_calls, call, payload, BPF_ANY);
}

ROUTINE int probec_save(void* context, const void* payload, __u64 size, __u64 stack_pointer) {
    const struct call call = call_at(bpf_get_attach_cookie(context), stack_pointer);
    __sync_fetch_and_add(&state.entered, 1);
    keep_call(&call, payload, size);
    return 0;
}

/* For a call that is filtered out: deletes any stale entry that its return would be paired with. */
ROUTINE int probec_discard(void* context, __u64 stack_pointer) {
    const struct call call = call_at(bpf_get_attach_cookie(context), stack_pointer);
    struct call_slot* slot = slot_of(&call);
    if (find_call(slot, &call))
        forget_call(slot, &call);
    return 0;
}

/* A tail jump marks the open call, and the target's entry clears the mark. An entry at the same
 * stack pointer with no mark means that an exception or longjmp left the open call. That call is
 * then forgotten, or the new function's return would be taken for its own. */
static __always_inline void follow_tail_call(const struct call* call, __u32 kind,
                                             const void* payload) {
    struct call jump = *call;
    jump.has_jumped = 1;
    if (kind == PROBEC_EXIT_TAIL_JUMP) {
        keep_call(&jump, payload, 0);
        return;
    }
    jump.has_jumped = find_call(slot_of(&jump), &jump) != 0;
    forget_call(slot_of(&jump), &jump);
}

/* Whether a return led here. A jump can also reach the instruction after a call, but only a return
 * leaves this address in the stack slot that was just popped, or in the link register. */
static __always_inline int has_returned_here(void* context, __u64 stack_pointer) {
    __u64 popped = 0;
    if (config.pushed_by_call)
        bpf_probe_read_user(&popped, sizeof popped, (const void*)stack_pointer);
    else
        popped = read_word((__u64)context + config.return_address_at);
    return popped == read_word((__u64)context + config.program_counter_at);
}

/* Runs at an exit, and restores the payload that the entry saved. Returns an enum
 * probec_pairing. */
ROUTINE int probec_restore(void* context, void* payload, __u64 size, __u64 stack_pointer) {
    const __u64 cookie = bpf_get_attach_cookie(context);
    const __u32 flags = cookie >> PROBEC_COOKIE_SHIFT;
    const __u32 kind = flags & PROBEC_COOKIE_EXIT_KIND;
    stack_pointer += (__s16)(flags >> PROBEC_COOKIE_STACK_SHIFT);
    if (kind == PROBEC_EXIT_AFTER_CALL || kind == PROBEC_EXIT_RETURN_PROBE)
        stack_pointer -= config.pushed_by_call;
    if (kind == PROBEC_EXIT_AFTER_CALL && !has_returned_here(context, stack_pointer))
        return PROBEC_NO_CALL;
    const struct call call = call_at(cookie, stack_pointer);
    struct call_slot* slot = slot_of(&call);
    const void* saved = find_call(slot, &call);
    if (!saved)
        return flags & PROBEC_COOKIE_OWN_EXIT ? PROBEC_WITHOUT_ENTRY : PROBEC_NO_CALL;
    if (kind == PROBEC_EXIT_TAIL_JUMP || kind == PROBEC_EXIT_TAIL_ENTRY) {
        follow_tail_call(&call, kind, payload);
        return PROBEC_NO_CALL;
    }
    bpf_probe_read_kernel(payload, size, saved);
    forget_call(slot, &call);
    __sync_fetch_and_add(&state.returned, 1);
    return kind == PROBEC_EXIT_RESTART ? PROBEC_NO_CALL : PROBEC_PAIRED;
}

#endif
