/* Marks are counts keyed by address: tasks inside a function (--under), or watched objects. */
#ifndef PROBEC_LOADER_MARKS_H
#define PROBEC_LOADER_MARKS_H

#include "loader/bpf/common.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROBEC_TRACKED_TASKS);
    __type(key, __u64);
    __type(value, __s64);
} probec_marks SEC(".maps");

/* Adds `change` to the address's count, and deletes the entry once it is not positive. Returns
 * whether the entry existed. */
ROUTINE int probec_mark(__u64 address, __s64 change) {
    __s64* count = bpf_map_lookup_elem(&probec_marks, &address);
    if (!count && change > 0 && bpf_map_update_elem(&probec_marks, &address, &change, BPF_ANY))
        __sync_fetch_and_add(&state.unmarked, 1);
    if (count && change && (*count += change) <= 0)
        bpf_map_delete_elem(&probec_marks, &address);
    return count != 0;
}

#endif
