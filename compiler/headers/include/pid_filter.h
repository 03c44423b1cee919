/* Sets of PIDs, as BPF hash maps. A set named pids_filtered is filled in from --filter-pids. */
#ifndef PROBEC_PID_FILTER_H
#define PROBEC_PID_FILTER_H

#include <bpf.h>

#define pid_filter(set) pid_map(set, bool)

static __always_inline bool pid_filter__has(void* set, pid_t member) {
    return bpf_map_lookup_elem(set, &member);
}

static __always_inline int pid_filter__add(void* set, pid_t member) {
    const bool present = true;
    return (int)bpf_map_update_elem(set, &member, &present, BPF_NOEXIST);
}

#endif
