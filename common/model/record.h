/* The records in the BPF ring buffer. Both BPF C and C++ include this. */
#ifndef PROBEC_MODEL_RECORD_H
#define PROBEC_MODEL_RECORD_H

#include <linux/types.h>

enum probec_record_kind {
    PROBEC_RECORD_HIT,     /* the site's payload follows */
    PROBEC_RECORD_PRINTK,  /* a probec_printk follows */
    PROBEC_RECORD_MODULE,  /* a module was loaded or unloaded */
    PROBEC_RECORD_PRINTF,  /* a probec_printf follows */
    PROBEC_RECORD_EXIT,    /* a handler ended the run */
    PROBEC_RECORD_ENTRY,   /* like a hit, with the arguments read at function entry */
    PROBEC_RECORD_CALL,    /* a system call's entry or exit follows */
    PROBEC_RECORD_MESSAGE, /* a probec_printf follows, whose last two words are described below */
    PROBEC_RECORD_BATCH,   /* records follow, each after a word with its size */
    PROBEC_RECORD_WRITE,   /* a watchpoint fired; see commands/watch/bpf/shared.h */
    /* probec makes these three in user space, from the records in other buffers. */
    PROBEC_RECORD_OUTPUT, /* bpf_perf_event_output data; `site` is an index in PerfBuffers */
    PROBEC_RECORD_TASK,   /* a fork, an exit, a new comm or an mmap */
    PROBEC_RECORD_RING,   /* as an output, but from a script's ring buffer, so it has no task */
};

enum probec_context { PROBEC_IN_TASK, PROBEC_IN_INTERRUPT, PROBEC_CONTEXT_UNKNOWN };

enum { PROBEC_NO_CPU = -1 }; /* in a PROBEC_RECORD_RING, whose task is unknown too */

struct probec_record {
    __u64 time; /* CLOCK_MONOTONIC nanoseconds, read after reserving ring buffer space */
    __u32 site;
    __u32 cpu;
    __u32 pid; /* pid and tid are in probec's PID namespace; 0 for a task outside it */
    __u32 tid;
    __u16 kind;
    __u8 context;
    __u8 is_followed;  /* whether the task is followed, if other tasks' hits are recorded too */
    __u32 stack_bytes; /* size of the probec_stack and its data, which end the record */
    char comm[16];
};

enum { PROBEC_REGISTER_WORDS = 34, PROBEC_STACK_CHUNK = 256 };

/* Followed by room for `frames` kernel addresses, `frames` user addresses, and the stack copy. */
struct probec_stack {
    __u32 frames;
    __s32 kernel_bytes; /* this and user_bytes are negative on failure */
    __s32 user_bytes;   /* size of the user stack trace, from frame pointers */
    __u32 copied;       /* bytes of user stack copied; if 0, the next two are not set */
    __u64 copied_from;
    __u64 registers[PROBEC_REGISTER_WORDS]; /* the user-mode struct pt_regs */
};

enum {
    PROBEC_PRINTK_ARGUMENTS = 12,
    PROBEC_PRINTK_FORMAT_BYTES = 512,
    PROBEC_PRINTK_STRING_BYTES = 256,
    PROBEC_PRINTF_WORDS = 512, /* one per value, and two more for a string or IP address */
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

/* Followed by `format_bytes` of format, `count` words, and a probec_printk_argument for each of the
 * `pointees` strings and IP addresses. */
struct probec_printf {
    __u32 format_bytes;
    __u16 count;
    __u16 pointees;
};

/* The last word of a PROBEC_RECORD_MESSAGE has these flags. The word before it has a bit for each
 * earlier word, set if that value is unavailable. */
enum probec_message_flag {
    PROBEC_MESSAGE_IS_LINE = 1,   /* from printk, and not printf */
    PROBEC_MESSAGE_HAS_SITE = 2,  /* the record's `site` is valid */
    PROBEC_MESSAGE_HAS_STACK = 4, /* as for dump_stack() */
    PROBEC_MESSAGE_BY_INDEX = 8,  /* the runtime is given the site's index, and not the context */
};

/* Addresses that cannot exist, and stand for a string in a message. */
#define PROBEC_STRING_FUNCTION 0x5555000000000001ULL /* the name of the site's function */
#define PROBEC_STRING_EMPTY 0x5555000000000002ULL
#define PROBEC_STRING_ABSENT 0x5555000000000003ULL /* a path has fewer components */

/* Why a PROBE did not run to its end. */
enum probec_stop { PROBEC_STOP_UNAVAILABLE, PROBEC_STOP_LOOP, PROBEC_STOP_BUG, PROBEC_STOPS };

#endif
