/* What the profiler of BPF programs and its hooks tell each other. */
#ifndef PROBEC_INSPECT_SHARED_H
#define PROBEC_INSPECT_SHARED_H

#include <linux/types.h>

enum { PROBEC_COUNTERS = 8 };

struct probec_profiling {
    __u32 counters; /* a bit for each that this machine has */
    __u32 enabled;
};

/* One CPU's, for one program. */
struct probec_profile {
    __u64 runs;
    __u64 measured; /* runs that were neither preempted nor interrupted by another */
    __u64 time;
    __u64 counts[PROBEC_COUNTERS];
    __u64 counted[PROBEC_COUNTERS]; /* runs for which that counter could be read */

    __u64 task; /* that of the run that is going on */
    __u64 switches;
    __u64 began;
    __u64 starts[PROBEC_COUNTERS];
};

#endif
