/* The task filter, which decides which tasks the handlers run for.
 *
 * Each new task gets a verdict, followed or not, at task_newtask. Processes that were already
 * running have none: they are "seeds", matched by PID. Verdicts stop a reused PID matching a seed.
 *
 * The raw tracepoint gives the task_struct's address, needs no tracefs and is quick to detach. But
 * where its program can be preempted, the kernel skips other forks meanwhile. There the perf event
 * is used, and verdicts are keyed by thread ID in the initial PID namespace. */
#ifndef PROBEC_LOADER_TASKS_H
#define PROBEC_LOADER_TASKS_H

#include "loader/bpf/common.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROBEC_TRACKED_TASKS);
    __type(key, __u64);
    __type(value, __u32);
} probec_tasks SEC(".maps");

/* An `enum verdict` in two bits for each thread ID. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} probec_verdicts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROBEC_TRACKED_TASKS);
    __type(key, __u32);
    __type(value, __u32);
} probec_seeds SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} probec_excluded SEC(".maps");

enum verdict { NO_VERDICT, NOT_FOLLOWED, FOLLOWED };

static __always_inline __u64* verdict_word(__u32 id) {
    const __u32 index = id / PROBEC_VERDICTS_PER_WORD;
    return bpf_map_lookup_elem(&probec_verdicts, &index);
}

static __always_inline __u32 verdict_shift(__u32 id) {
    return id % PROBEC_VERDICTS_PER_WORD * 2;
}

static __always_inline __u32 current_verdict(void) {
    if (config.new_thread_id_at) {
        const __u32 id = bpf_get_current_pid_tgid();
        const __u64* word = verdict_word(id);
        return word ? *word >> verdict_shift(id) & 3 : NO_VERDICT;
    }
    const __u64 task = bpf_get_current_task();
    const __u32* verdict = bpf_map_lookup_elem(&probec_tasks, &task);
    return verdict ? *verdict : NO_VERDICT;
}

static __always_inline __u32 current_is_followed(void) {
    const __u32 verdict = current_verdict();
    if (verdict != NO_VERDICT)
        return verdict == FOLLOWED;
    if (!config.has_seeds)
        return 0;
    const __u32 pid = current_ids() >> 32;
    return bpf_map_lookup_elem(&probec_seeds, &pid) != 0;
}

/* A direct-mapped cache in front of probec_tasks, whose hash lookup would be most of a rejected
 * hit's cost. A word has a task's address, plus 1 if it is followed. A new task clears its word. */
static __always_inline volatile __u64* recent_task(__u64 task) {
    return &state.recent_tasks[((task >> 6) ^ (task >> 13)) % PROBEC_RECENT_TASKS];
}

static __always_inline __u32 current_is_followed_cached(void) {
    if (config.new_thread_id_at)
        return current_is_followed();
    const __u64 task = bpf_get_current_task();
    volatile __u64* word = recent_task(task);
    const __u64 known = *word ^ task;
    if (known <= 1)
        return known;
    const __u32 is_followed = current_is_followed();
    *word = task + is_followed;
    return is_followed;
}

static __always_inline int admits_current(void) {
    if (!state.enabled)
        return 0;
    if (config.has_exclusions) {
        const __u64 ids = current_ids();
        const __u32 pid = ids >> 32;
        const __u32 tid = ids;
        if (bpf_map_lookup_elem(&probec_excluded, &pid) ||
            bpf_map_lookup_elem(&probec_excluded, &tid))
            return 0;
    }
    return config.follows_tasks && !config.admits_all ? (int)current_is_followed_cached()
                                                      : current_ids() >> 32 != config.own_pid;
}

static __always_inline __u32 verdict_for_child(void) {
    if ((config.follows_children && current_is_followed()) ||
        (state.adopt_children && current_ids() >> 32 == config.own_pid))
        return FOLLOWED;
    return state.seeding_done ? NOT_FOLLOWED : NO_VERDICT;
}

static __always_inline void note_new_task(__u64 task) {
    const __u32 verdict = verdict_for_child();
    *recent_task(task) = 0;
    if (verdict == NO_VERDICT)
        bpf_map_delete_elem(&probec_tasks, &task);
    else if (bpf_map_update_elem(&probec_tasks, &task, &verdict, BPF_ANY) && verdict == FOLLOWED)
        __sync_fetch_and_add(&state.untracked, 1);
}

/* Nothing else writes this ID's two bits, so an atomic add of the difference sets them. */
static __always_inline void note_new_id(__u32 id) {
    const __u64 verdict = verdict_for_child();
    __u64* word = verdict_word(id);
    if (word)
        __sync_fetch_and_add(word, (verdict - (*word >> verdict_shift(id) & 3))
                                       << verdict_shift(id));
}

#endif
