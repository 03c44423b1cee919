/* What goes through the ring buffer. Both BPF C and C++ include this. */
#ifndef PROBEC_MODEL_RECORD_H
#define PROBEC_MODEL_RECORD_H

#include <linux/types.h>

enum probec_record_kind {
    PROBEC_RECORD_HIT,    /* the site's payload follows */
    PROBEC_RECORD_PRINTK, /* a probec_printk follows */
    PROBEC_RECORD_MODULE, /* a module came or went */
    PROBEC_RECORD_PRINTF, /* a probec_printf follows */
    PROBEC_RECORD_EXIT,   /* a handler ended the run */
    PROBEC_RECORD_ENTRY,  /* as a hit, with what a return's site reads on entry */
    PROBEC_RECORD_CALL,   /* a part of a system call follows */
    /* These two are made from perf's records, outside the kernel. */
    PROBEC_RECORD_OUTPUT, /* what a handler gave bpf_perf_event_output; `site` is the channel */
    PROBEC_RECORD_TASK,   /* a fork, an exit, a new name or a new mapping */
};

enum probec_context { PROBEC_IN_TASK, PROBEC_IN_INTERRUPT, PROBEC_CONTEXT_UNKNOWN };

struct probec_record {
    __u64 time; /* CLOCK_MONOTONIC, in nanoseconds; read after the record's room is reserved */
    __u32 site;
    __u32 cpu;
    __u32 pid; /* both as probec's PID namespace sees them; 0 for a task outside it */
    __u32 tid;
    __u16 kind;
    __u8 context;
    __u8 is_followed;  /* of a hit; set where all tasks are admitted, and only some are followed */
    __u32 stack_bytes; /* so many at the record's end are a probec_stack */
    char comm[16];
};

enum { PROBEC_REGISTER_WORDS = 34, PROBEC_STACK_CHUNK = 256 };

/* Followed by room for `frames` kernel addresses, by as much for user ones, and by the copy. */
struct probec_stack {
    __u32 frames;
    __s32 kernel_bytes; /* both negative after a failure */
    __s32 user_bytes;   /* of the chain of frame pointers */
    __u32 copied;       /* bytes of the user stack; the next two are set only if there are any */
    __u64 copied_from;
    __u64 registers[PROBEC_REGISTER_WORDS]; /* the user's struct pt_regs */
};

enum {
    PROBEC_PRINTK_ARGUMENTS = 12,
    PROBEC_PRINTK_FORMAT_BYTES = 512,
    PROBEC_PRINTK_STRING_BYTES = 256,
    PROBEC_PRINTF_WORDS = 512, /* one for each value, and two more if it points at something */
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

/* Followed by `format_bytes` of format, `count` words, and a probec_printk_argument for each of
 * the `pointees` values that point at something. */
struct probec_printf {
    __u32 format_bytes;
    __u16 count;
    __u16 pointees;
};

#endif
