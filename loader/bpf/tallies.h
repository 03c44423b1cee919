/* --count, --hist, --sum and the like. */
#ifndef PROBEC_LOADER_TALLIES_H
#define PROBEC_LOADER_TALLIES_H

#include "common/model/tally.h"
#include "loader/bpf/scratch.h"
#include "loader/bpf/site.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROBEC_TALLY_KEYS);
    __uint(value_size, sizeof(struct probec_tally));
} probec_tallies SEC(".maps");

/* False if other CPUs kept changing it. */
static __always_inline int raise_to(__u64* extreme, __u64 value) {
#pragma clang loop unroll(disable)
    for (int turn = 0; turn < 32; turn++) {
        const __u64 seen = *(volatile __u64*)extreme;
        if (seen >= value || __sync_val_compare_and_swap(extreme, seen, value) == seen)
            return 1;
    }
    return 0;
}

/* The number of bits in the value's magnitude, with its sign. */
static __always_inline __s64 bucket_of(__u64 value, int is_signed) {
    const int negative = is_signed && (__s64)value < 0;
    const __s64 bits = (__s64)bit_width(negative ? -value : value);
    return negative ? -bits : bits;
}

static __always_inline int add_value(struct probec_tally* tally, __u64 kind, __u64 value) {
    if (kind >= PROBEC_TALLY_MINIMUM &&
        !raise_to(&tally->extreme, kind == PROBEC_TALLY_MINIMUM ? ~value : value))
        return 0;
    if (kind == PROBEC_TALLY_SUM || kind == PROBEC_TALLY_AVERAGE) {
        __sync_fetch_and_add(&tally->low_sum, (__u32)value);
        __sync_fetch_and_add(&tally->high_sum, value >> 32);
    }
    __sync_fetch_and_add(&tally->count, 1);
    return 1;
}

/* `parts` is the key without its first word. `how` is twice the kind, plus one for a signed value.
 */
ROUTINE int probec_tally(void* context, __u64 number, __u64* parts, __u64 size, __u64 how) {
    __u64* last = parts + (size / sizeof *parts) - 1;
    const __u64 value = *last ^ how << 63;
    if (how / 2 != PROBEC_TALLY_COUNT)
        *last = how / 2 == PROBEC_TALLY_HISTOGRAM ? bucket_of(*last, (int)how & 1) : 0;
    __u64* key = claim_scratch();
    if (!key)
        return 0;
    if (size + sizeof *key < config.tally_key_bytes)
        bpf_probe_read_kernel(key, config.tally_key_bytes, 0); /* a failed read zeroes the key */
    key[0] = (__u64)site_of(context) << 32 | number;
    bpf_probe_read_kernel(key + 1, size, parts);
    struct probec_tally* tally = bpf_map_lookup_elem(&probec_tallies, key);
    if (!tally) {
        const struct probec_tally empty = {};
        bpf_map_update_elem(&probec_tallies, key, &empty, BPF_NOEXIST);
        tally = bpf_map_lookup_elem(&probec_tallies, key);
    }
    if (!tally || !add_value(tally, how / 2, value))
        __sync_fetch_and_add(&state.uncounted, 1);
    release_scratch(key);
    return 0;
}

#endif
