/* Words that one probe keeps for another, later in the same call. */
#ifndef PROBEC_LOADER_KEPT_H
#define PROBEC_LOADER_KEPT_H

#include "loader/bpf/returns.h"

struct kept_key {
    __u64 owner;
    __u64 frame;
    __u64 id;
};

/* Nothing says when a call ends, so words stay until the next call replaces them or they are
 * evicted. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, struct kept_key);
    __type(value, __u64);
} probec_kept SEC(".maps");

static __always_inline struct kept_key kept_key_of(void* context, __u64 id, __u64 frame) {
    const struct call call = call_at(bpf_get_attach_cookie(context), frame);
    return (struct kept_key){call.owner, frame,
                             id + (id & PROBEC_READ_ONCE ? call.site * 2ULL : 0)};
}

ROUTINE int probec_keep(__u64 word, __u64 id, __u64 frame, void* context, __s64 fault) {
    const struct kept_key key = kept_key_of(context, id, frame);
    /* While a word's keepers are not all there, what one of them keeps may go out of date. */
    const int is_safe = id & PROBEC_READ_ONCE || (state.enabled && !state.lacks_keeper);
    if (fault < 0 || !is_safe || bpf_map_update_elem(&probec_kept, &key, &word, BPF_ANY))
        bpf_map_delete_elem(&probec_kept, &key);
    return 0;
}

/* Reading from a null pointer fails, which spares the verifier a branch. */
ROUTINE long probec_recall(__u64* word, __u64 id, __u64 frame, void* context) {
    const struct kept_key key = kept_key_of(context, id, frame);
    const long result =
        bpf_probe_read_kernel(word, sizeof *word, bpf_map_lookup_elem(&probec_kept, &key));
    if (id & PROBEC_READ_ONCE)
        bpf_map_delete_elem(&probec_kept, &key);
    return result;
}

#endif
