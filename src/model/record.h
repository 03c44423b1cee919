/* What goes through the ring buffer. Both BPF C and C++ include this. */
#ifndef PROBEC_MODEL_RECORD_H
#define PROBEC_MODEL_RECORD_H

#include <linux/types.h>

enum probec_record_kind {
    PROBEC_RECORD_HIT,    /* the site's payload follows */
    PROBEC_RECORD_PRINTK, /* a probec_printk follows */
    PROBEC_RECORD_MODULE, /* a module came or went */
};

enum probec_context { PROBEC_IN_TASK, PROBEC_IN_INTERRUPT, PROBEC_CONTEXT_UNKNOWN };

struct probec_record {
    __u64 time; /* CLOCK_MONOTONIC, in nanoseconds */
    __u32 site;
    __u32 cpu;
    __u32 pid; /* both as probec's PID namespace sees them; 0 for a task outside it */
    __u32 tid;
    __u16 kind;
    __u16 context;
    __u32 reserved;
    char comm[16];
};

enum {
    PROBEC_PRINTK_ARGUMENTS = 12,
    PROBEC_PRINTK_FORMAT_BYTES = 512,
    PROBEC_PRINTK_STRING_BYTES = 256,
};

/* Followed by `format_bytes` of format, and then a probec_printk_argument for each of `count`. */
struct probec_printk {
    __u32 format_bytes;
    __u32 count;
    __u16 conversion_at[16]; /* where each conversion's letter is in the format */
};

struct probec_printk_argument {
    __u64 value;
    __s64 status; /* negative unless `pointee` was read */
    char pointee[PROBEC_PRINTK_STRING_BYTES];
};

#endif
