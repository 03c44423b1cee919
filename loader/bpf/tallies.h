/* --count and --hist. A key is one word of site index and tag, then the value or its bucket. */
#ifndef PROBEC_LOADER_TALLIES_H
#define PROBEC_LOADER_TALLIES_H

#include "loader/bpf/scratch.h"
#include "loader/bpf/site.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROBEC_TALLY_KEYS);
    __uint(value_size, sizeof(__u64));
} probec_tallies SEC(".maps");

static __always_inline int tally(void* context, __u64 tag, const void* value, __u64 size) {
    const __u64 zero = 0;
    __u64* key = claim_scratch();
    if (!key)
        return 0;
    if (size + sizeof *key < config.tally_key_bytes)
        bpf_probe_read_kernel(key, config.tally_key_bytes, 0); /* a failed read zeroes the key */
    key[0] = (__u64)site_of(context) << 32 | tag;
    bpf_probe_read_kernel(key + 1, size, value);
    __u64* count = bpf_map_lookup_elem(&probec_tallies, key);
    if (!count) {
        bpf_map_update_elem(&probec_tallies, key, &zero, BPF_NOEXIST);
        count = bpf_map_lookup_elem(&probec_tallies, key);
    }
    if (count)
        __sync_fetch_and_add(count, 1);
    else
        __sync_fetch_and_add(&state.uncounted, 1);
    release_scratch(key);
    return 0;
}

ROUTINE int probec_count(void* context, __u64 tag, const void* value, __u64 size) {
    return tally(context, tag, value, size);
}

/* The bucket is the number of bits in the value's magnitude, with its sign. */
ROUTINE int probec_histogram(void* context, __u64 tag, __u64 value, __u64 is_signed) {
    const int negative = is_signed && (__s64)value < 0;
    const __s64 bits = (__s64)bit_width(negative ? -value : value);
    const __s64 bucket = negative ? -bits : bits;
    return tally(context, tag, &bucket, sizeof bucket);
}

#endif
