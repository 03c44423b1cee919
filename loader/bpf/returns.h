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

/* The payload saved on entry, for each call that has not returned yet. */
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

static __always_inline const void* find_call(const struct call* call) {
    const void* saved = bpf_map_lookup_elem(&probec_calls, call);
    return saved || !state.calls_overflowed ? saved : bpf_map_lookup_elem(&probec_late_calls, call);
}

static __always_inline void forget_call(const struct call* call) {
    bpf_map_delete_elem(&probec_calls, call);
    if (state.calls_overflowed)
        bpf_map_delete_elem(&probec_late_calls, call);
}

/* Saves a call's payload. A stale entry with the same key is always replaced or deleted. */
static __always_inline void keep_call(const struct call* call, const void* payload) {
    if (!bpf_map_update_elem(&probec_calls, call, payload, BPF_ANY))
        return;
    state.calls_overflowed = 1;
    forget_call(call);
    bpf_map_update_elem(&probec_late_calls, call, payload, BPF_ANY);
}

ROUTINE int probec_save(void* context, const void* payload, __u64 size, __u64 stack_pointer) {
    const struct call call = call_at(bpf_get_attach_cookie(context), stack_pointer);
    (void)size;
    __sync_fetch_and_add(&state.entered, 1);
    keep_call(&call, payload);
    return 0;
}

/* For a call that is filtered out: deletes any stale entry that its return would be paired with. */
ROUTINE int probec_discard(void* context, __u64 stack_pointer) {
    const struct call call = call_at(bpf_get_attach_cookie(context), stack_pointer);
    if (find_call(&call))
        forget_call(&call);
    return 0;
}

/* A tail jump marks the open call, and the target's entry clears the mark. An entry at the same
 * stack pointer with no mark means that an exception or longjmp left the open call. That call is
 * then forgotten, or the new function's return would be taken for its own. */
static __always_inline void follow_tail_call(const struct call* call, __u32 kind,
                                             const void* payload) {
    struct call jump = *call;
    jump.has_jumped = 1;
    if (kind == PROBEC_EXIT_TAIL_JUMP)
        keep_call(&jump, payload);
    else
        forget_call(find_call(&jump) ? &jump : call);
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
    const void* saved = find_call(&call);
    if (!saved)
        return flags & PROBEC_COOKIE_OWN_EXIT ? PROBEC_WITHOUT_ENTRY : PROBEC_NO_CALL;
    if (kind == PROBEC_EXIT_TAIL_JUMP || kind == PROBEC_EXIT_TAIL_ENTRY) {
        follow_tail_call(&call, kind, payload);
        return PROBEC_NO_CALL;
    }
    bpf_probe_read_kernel(payload, size, saved);
    forget_call(&call);
    __sync_fetch_and_add(&state.returned, 1);
    return kind == PROBEC_EXIT_RESTART ? PROBEC_NO_CALL : PROBEC_PAIRED;
}

#endif
