/* A script's printf. The compiler turns each call into probec_begin_message, stores of the
 * arguments into the block that it returns, and probec_end_message. See docs/formats.md. */
#ifndef PROBEC_LOADER_PRINTF_H
#define PROBEC_LOADER_PRINTF_H

#include "loader/bpf/scratch.h"
#include "loader/bpf/site.h"
#include "loader/bpf/stack.h"

/* The caller does not check for NULL. Without a scratch slot it gets state.spare_block, whose
 * in-use word stays 0, so that the message is dropped. */
ROUTINE __u64* probec_begin_message(void) {
    __u64* block = claim_scratch();
    return block ? block : (__u64*)&state.spare_block[1];
}

static __always_inline void read_pointees(struct probec_printk_argument* copies,
                                          const __u64* wanted, __u64 count) {
#pragma clang loop unroll(disable)
    for (__u64 i = 0; i < count; i++) {
        const __u64 address = wanted[2 * i];
        const __u64 size = wanted[(2 * i) + 1] & 127;
        copies[i].value = address;
        copies[i].status = size ? read_anywhere(copies[i].pointee, size, address)
                                : read_string(copies[i].pointee, sizeof copies->pointee, address);
    }
}

static __always_inline int send_message(void* context, const char* format, __u64 size, __u64* block,
                                        __u64 count, __u64 pointees, __u16 kind, __u64 flags) {
    const __u64 room = (size + 7) & ~7ULL;
    const __u64 bytes = sizeof(struct probec_printf) + room + (count * sizeof *block) +
                        (pointees * sizeof(struct probec_printk_argument));
    const int with_stack = (flags & PROBEC_MESSAGE_HAS_STACK) != 0;
    struct probec_record* record;
    if (block[-1] && begin_record(&record, kind, bytes + (with_stack ? stack_bytes() : 0))) {
        struct probec_printf* head = (struct probec_printf*)(record + 1);
        char* text = (char*)(head + 1);
        head->format_bytes = room;
        head->count = count;
        head->pointees = pointees;
        bpf_probe_read_kernel(text, size, format);
        if (count)
            bpf_probe_read_kernel(text + room, count * sizeof *block, block);
        read_pointees((void*)(text + room + (count * sizeof *block)), block + count, pointees);
        if (flags & PROBEC_MESSAGE_HAS_SITE)
            record->site = flags & PROBEC_MESSAGE_BY_INDEX ? (__u64)context : site_of(context);
        if (with_stack)
            add_stack(context, record, bytes, 1);
        end_record(record);
    }
    release_scratch(block);
    return 0;
}

ROUTINE int probec_end_message(const char* format, __u64 size, __u64* block, __u64 count,
                               __u64 pointees) {
    return send_message(0, format, size, block, count, pointees, PROBEC_RECORD_PRINTF, 0);
}

/* For a PROBE. `shape` has 16 bits each for the values, the pointees and the flags. */
ROUTINE int probec_end_site_message(const char* format, __u64 size, __u64* block, __u64 shape,
                                    void* context) {
    return send_message(context, format, size, block, shape & 0xffff, shape >> 16 & 0xffff,
                        PROBEC_RECORD_MESSAGE, shape >> 32);
}

ROUTINE __u32 probec_site_index(void* context) {
    return site_of(context);
}

/* Counts a hit whose PROBE ends early, at `line`. */
ROUTINE int probec_stop(__u64 why, __u64 line) {
    if (why >= PROBEC_STOPS)
        return 0;
    __sync_fetch_and_add(&state.stopped[why], 1);
    state.stopped_at[why] = line;
    return 0;
}

#endif
