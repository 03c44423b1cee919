/* Replacements for bpf_trace_printk, which writes to the system-wide ftrace buffer. They send the
 * format, the arguments and what those point at to user space, through the ring buffer. */
#ifndef PROBEC_LOADER_PRINTK_H
#define PROBEC_LOADER_PRINTK_H

#include "loader/bpf/common.h"

static __always_inline void find_conversions(struct probec_printk* head,
                                             const unsigned char* format, __u64 size) {
    __u64 found = 0;
    __u64 open = 0;
#pragma clang loop unroll(disable)
    for (__u64 at = 0; at < size; at++) {
        const __u64 c = format[at];
        const __u64 ends = open & within(c | 0x20, 'a', 'z') & ~within(c, 'l', 'l');
        head->conversion_at[found & 15] = (__u16)at;
        found += ends;
        open = (open ^ within(c, '%', '%')) & ~ends;
    }
}

static __always_inline void read_pointee(struct probec_printk_argument* argument,
                                         const char* conversion) {
    char letters[3];
    bpf_probe_read_kernel(letters, sizeof letters, conversion);
    const int extended = letters[0] == 'p';
    char* copy = argument->pointee;
    argument->status = -1;
    if (extended && (letters[1] | 0x20) == 'i')
        argument->status = read_anywhere(copy, letters[2] == '4' ? 4 : 16, argument->value);
    else if (letters[0] == 's' ||
             (extended && letters[2] == 's' && (letters[1] == 'k' || letters[1] == 'u')))
        argument->status = read_string(copy, sizeof argument->pointee, argument->value);
}

static __always_inline long send_printk(const char* format, __u32 size, const __u64* values,
                                        __u32 count) {
    if (size > PROBEC_PRINTK_FORMAT_BYTES)
        size = PROBEC_PRINTK_FORMAT_BYTES;
    const __u32 room = (size + 7) & ~7U;
    struct probec_record* record;
    if (!begin_record(&record, PROBEC_RECORD_PRINTK,
                      sizeof(struct probec_printk) + room +
                          (count * sizeof(struct probec_printk_argument))))
        return 0;
    struct probec_printk* head = (struct probec_printk*)(record + 1);
    char* text = (char*)(head + 1);
    struct probec_printk_argument* arguments = (struct probec_printk_argument*)(text + room);
    head->format_bytes = room;
    head->count = count;
    bpf_probe_read_kernel_str(text, size, format);
    if (count)
        find_conversions(head, (const unsigned char*)text, size);
#pragma clang loop unroll(disable)
    for (__u32 i = 0; i < count; i++) {
        bpf_probe_read_kernel(&arguments[i].value, sizeof *values, &values[i]);
        read_pointee(&arguments[i],
                     text + (head->conversion_at[i] & (PROBEC_PRINTK_FORMAT_BYTES - 1)));
    }
    end_record(record);
    return size;
}

/* One routine for each argument count: the verifier refuses to read an uninitialised register. */
ROUTINE long probec_printk0(const char* format, __u32 size) {
    return send_printk(format, size, 0, 0);
}

ROUTINE long probec_printk1(const char* format, __u32 size, __u64 a) {
    return send_printk(format, size, &a, 1);
}

ROUTINE long probec_printk2(const char* format, __u32 size, __u64 a, __u64 b) {
    const __u64 values[] = {a, b};
    return send_printk(format, size, values, 2);
}

ROUTINE long probec_printk3(const char* format, __u32 size, __u64 a, __u64 b, __u64 c) {
    const __u64 values[] = {a, b, c};
    return send_printk(format, size, values, 3);
}

ROUTINE long probec_vprintk(const char* format, __u32 size, const __u64* values, __u32 bytes) {
    const __u32 count = bytes / sizeof *values;
    return send_printk(format, size, values,
                       count < PROBEC_PRINTK_ARGUMENTS ? count : PROBEC_PRINTK_ARGUMENTS);
}

#endif
