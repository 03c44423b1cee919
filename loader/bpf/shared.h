/* What the loader and its BPF runtime tell each other. */
#ifndef PROBEC_LOADER_SHARED_H
#define PROBEC_LOADER_SHARED_H

#include "common/model/cookie.h"
#include "common/model/record.h"

enum {
    PROBEC_SLOTS_PER_CPU = 4, /* of scratch space */
    PROBEC_THREAD_IDS = 1 << 22,
    PROBEC_VERDICTS_PER_WORD = 32,
    PROBEC_DISPATCHED_CALLS =
        1024, /* system calls with higher numbers keep their own tracepoints */
    PROBEC_DISPATCHERS = 16,
    PROBEC_TRACKED_TASKS = 32768,
    PROBEC_OPEN_CALLS = 16384,
    PROBEC_TALLY_KEYS = 32768,
};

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
    __u32 hardirq_shift;
    __u32 task_softirq_count; /* its offset, with PREEMPT_RT */

    __u32 follows_children; /* of the tasks that are followed */
    __u32 admits_all;       /* though only some tasks are followed */
    __u32 has_exclusions;
    __u32 stack_frames; /* 0 for no stacks */
    __u32 stack_copy_bytes;
    __u32 register_bytes; /* of struct pt_regs, as far as is of use */
    __u32 stack_pointer_at;
    __u32 tally_key_bytes;

    __u32 new_thread_id_at; /* in the record of task_newtask, if tasks are known by their IDs */
    __u32 dispatches_calls;
    __u32 program_counter_at;
    __u32 pushed_by_call;
    __u32 first_spare_slot;
    __u32 spare_slots;
    __u32 spare_tries;
    __u32 unused;
};

/* Where a task says that its system call is a 32-bit one. */
struct probec_narrow_flag {
    __u32 at;
    __u32 mask;
};

/* Asks the kernel for the number of a system call. */
struct probec_call_query {
    char symbol[96];
    __s32 number;
};

struct probec_state {
    __u32 enabled; /* the one switch */
    __u32 adopt_children;
    __u32 seeding_done;
    __u32 exit_requested;
    __s32 exit_status;
    __u32 module_changes; /* their records may find the buffer full */
    __u32 calls_overflowed;
    __u32 unused[9]; /* keeps the counters off the switch's cache line */

    __u64 lost;      /* records that the ring buffer had no room for */
    __u64 starved;   /* hits that found no scratch space */
    __u64 untracked; /* new tasks that the table had no room for */
    __u64 entered;   /* calls of functions whose return is probed */
    __u64 returned;
    __u64 undecided; /* hits whose condition needed a value that was unavailable */
    __u64 uncounted; /* hits that the tallies had no room for */
    __u64 unmarked;  /* tasks or objects that the table of marks had no room for */
    __u64 unwritten; /* lines that the kernel would not put in its trace buffer */

    __u64 spare_block[1 + PROBEC_PRINTF_WORDS];
};

#endif
