/* Which tasks the handlers run for.
 *
 * A task is known by the address of its task_struct, which needs no knowledge of the kernel's
 * structures and is the same in every PID namespace. Processes that were already running cannot be
 * entered that way, so they are seeds, known by PID. Every task born later gets a verdict of its
 * own, which keeps a reused PID from being taken for a seed.
 */
#ifndef PROBEC_LOADER_TASKS_H
#define PROBEC_LOADER_TASKS_H

#include "loader/bpf/common.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROBEC_TRACKED_TASKS);
    __type(key, __u64);
    __type(value, __u32);
} probec_tasks SEC(".maps");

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

static __always_inline __u32 current_is_followed(void) {
    const __u64 task = bpf_get_current_task();
    const __u32* verdict = bpf_map_lookup_elem(&probec_tasks, &task);
    if (verdict)
        return *verdict;
    if (!config.has_seeds)
        return 0;
    const __u32 pid = current_ids() >> 32;
    return bpf_map_lookup_elem(&probec_seeds, &pid) != 0;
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
    return config.follows_tasks && !config.admits_all ? (int)current_is_followed()
                                                      : current_ids() >> 32 != config.own_pid;
}

static __always_inline void note_fork(__u64 child) {
    const __u32 followed = (config.follows_children && current_is_followed()) ||
                           (state.adopt_children && current_ids() >> 32 == config.own_pid);
    if (!followed && !state.seeding_done)
        bpf_map_delete_elem(&probec_tasks, &child);
    else if (bpf_map_update_elem(&probec_tasks, &child, &followed, BPF_ANY) && followed)
        __sync_fetch_and_add(&state.untracked, 1);
}

#endif
