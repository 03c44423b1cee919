/* Finds the index of the site that was hit, from the attach cookie. */
#ifndef PROBEC_LOADER_SITE_H
#define PROBEC_LOADER_SITE_H

#include "loader/bpf/common.h"

/* Site indexes, keyed by dispatcher * PROBEC_DISPATCHED_CALLS + system call number. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} probec_call_sites SEC(".maps");

static __always_inline __u32 site_of(void* context) {
    const __u64 cookie = bpf_get_attach_cookie(context);
    if (!config.dispatches_calls || !(cookie >> PROBEC_COOKIE_SHIFT & PROBEC_COOKIE_DISPATCHED))
        return cookie;
    const __u32 key = cookie + read_int((__u64)context + sizeof(__u64));
    const __u32* site = bpf_map_lookup_elem(&probec_call_sites, &key);
    return site ? *site : 0;
}

#endif
