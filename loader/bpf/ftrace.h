/* --ftrace: events go to ftrace's trace buffer, which outlives probec and shows in an oops. */
#ifndef PROBEC_LOADER_FTRACE_H
#define PROBEC_LOADER_FTRACE_H

#include "loader/bpf/scratch.h"

/* Copies a string from a buffer of `size` bytes, with '?' for all but printable ASCII. Past `most`
 * characters, "..." replaces the rest, so `to` needs most + 4 bytes. */
ROUTINE int probec_tame(unsigned char* to, const unsigned char* from, __u64 size, __u64 most) {
    __u64 open = 1;
#pragma clang loop unroll(disable)
    for (__u64 at = 0; at < most; at++) {
        const __u64 c = from[at];
        const __u64 plain = within(c, ' ', '~');
        open &= within(c, 1, 255);
        to[at] = ((c & -plain) | ('?' & (plain - 1))) & -open;
    }
    const __u64 dot = most < size ? '.' & -(open & within(from[most], 1, 255)) : 0;
    to[most] = to[most + 1] = to[most + 2] = dot;
    to[most + 3] = 0;
    return 0;
}

static __always_inline int write_line(const char* format, __u64 size, __u64* values, __u64 count) {
    if (bpf_trace_vprintk(format, size, values, count * sizeof *values) < 0)
        __sync_fetch_and_add(&state.unwritten, 1);
    return 0;
}

ROUTINE int probec_ftrace(const char* format, __u64 size, __u64* values, __u64 count) {
    return write_line(format, size, values, count);
}

ROUTINE int probec_end_ftrace_message(const char* format, __u64 size, __u64* block, __u64 count) {
    if (block[-1])
        write_line(format, size, block, count);
    release_scratch(block);
    return 0;
}

#endif
