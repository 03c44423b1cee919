/* The structs that commands/stat/profiler.cpp shares with profile.c. */
#ifndef PROBEC_INSPECT_SHARED_H
#define PROBEC_INSPECT_SHARED_H

#include <linux/types.h>

enum { PROBEC_COUNTERS = 8 };

struct probec_profiling {
    __u32 counters; /* a bit for each counter that could be opened */
    __u32 enabled;
};

/* One program's totals on one CPU. */
struct probec_profile {
    __u64 runs;
    __u64 measured; /* runs that were neither preempted nor interrupted by another */
    __u64 time;
    __u64 counts[PROBEC_COUNTERS];
    __u64 counted[PROBEC_COUNTERS]; /* runs for which that counter could be read */

    __u64 task; /* this field and those below describe the run in progress */
    __u64 switches;
    __u64 began;
    __u64 starts[PROBEC_COUNTERS];
};

#endif
