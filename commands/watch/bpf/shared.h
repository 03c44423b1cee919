/* The structs that writes.c shares with its reader. */
#ifndef PROBEC_WATCH_SHARED_H
#define PROBEC_WATCH_SHARED_H

#include <linux/types.h>

enum { PROBEC_WATCHPOINTS = 4 };

struct probec_watchpoint {
    __u64 word;   /* the aligned address of the word that has the watched bytes; 0 if it is idle */
    __u64 object; /* whose free ends the watch, or 0 */
};

struct probec_watch_settings {
    struct probec_watchpoint watchpoints[PROBEC_WATCHPOINTS];
    __u64 runs;           /* of probec_written */
    __u64 object_size_at; /* in struct kmem_cache */
    __u64 peeked;         /* the address for probec_peek, which replaces it by the word there */
};

/* The payload of a PROBEC_RECORD_WRITE, whose `site` is the watchpoint's number. */
struct probec_write {
    __u64 word; /* as in probec_watchpoint */
    __u64 value;
    __u64 is_free;
};

#endif
