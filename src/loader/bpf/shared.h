/* What the loader and its BPF runtime tell each other. */
#ifndef PROBEC_LOADER_SHARED_H
#define PROBEC_LOADER_SHARED_H

#include <linux/types.h>

enum { PROBEC_SCRATCH_SLOTS = 8, PROBEC_TRACKED_TASKS = 32768, PROBEC_OPEN_CALLS = 16384 };

enum probec_preempt_count { PROBEC_COUNT_UNKNOWN, PROBEC_COUNT_PER_CPU, PROBEC_COUNT_IN_TASK };

/* Fixed before loading, so the verifier removes the code that does not apply. */
struct probec_config {
    __u32 own_pid;
    __u32 follows_tasks; /* only a command, or some processes, and their descendants */
    __u32 has_seeds;     /* ... some of which were running before */
    __u32 wake_bytes;
    __u64 full_bytes;

    /* All zero in the first PID namespace. The offsets are zero without BTF. */
    __u64 namespace_device;
    __u64 namespace_inode;
    __u32 task_thread_pid;
    __u32 task_group_leader;
    __u32 pid_level;
    __u32 pid_numbers;
    __u32 namespace_inum;

    __u32 preempt_count_kind;
    __u64 preempt_count_at;
    __u64 per_cpu_offsets;
};

struct probec_state {
    __u32 enabled; /* the one switch */
    __u32 adopt_children;
    __u32 seeding_done;
    __u32 unused[13]; /* keeps the counters off the switch's cache line */

    __u64 lost;      /* records that the ring buffer had no room for */
    __u64 starved;   /* hits that found no scratch space */
    __u64 untracked; /* new tasks that the table had no room for */
    __u64 entered;   /* calls of functions whose return is probed */
    __u64 returned;
};

#endif
