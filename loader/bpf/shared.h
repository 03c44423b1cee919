/* The constants and structs that the loader shares with its BPF runtime. */
#ifndef PROBEC_LOADER_SHARED_H
#define PROBEC_LOADER_SHARED_H

#include "common/model/cookie.h"
#include "common/model/record.h"

enum {
    PROBEC_SLOTS_PER_CPU = 4, /* scratch slots */
    PROBEC_THREAD_IDS = 1 << 22,
    PROBEC_VERDICTS_PER_WORD = 32,
    /* System calls with higher numbers keep their own tracepoints. */
    PROBEC_DISPATCHED_CALLS = 1024,
    PROBEC_DISPATCHERS = 16,
    PROBEC_TRACKED_TASKS = 32768,
    PROBEC_RECENT_TASKS = 128,
    PROBEC_OPEN_CALLS = 16384,
    PROBEC_CALL_SLOT_BITS = 8,
    PROBEC_CALL_SLOT_BYTES = 32, /* without the payload */
    PROBEC_KEPT_WORDS = 32768,
    PROBEC_TALLY_KEYS = 32768,
    PROBEC_HOLDING_TASKS = 64,
    PROBEC_HELD_BYTES = 1 << 17, /* for each */
};

enum probec_preempt_count { PROBEC_COUNT_UNKNOWN, PROBEC_COUNT_PER_CPU, PROBEC_COUNT_IN_TASK };

/* The runtime's .rodata. It is fixed before loading, so the verifier prunes unused branches. */
struct probec_config {
    __u32 own_pid;
    __u32 follows_tasks; /* trace only a command or the -p processes, and their descendants */
    __u32 has_seeds;     /* some of them were running before probec (-p) */
    __u32 wake_bytes;
    __u64 full_bytes;

    /* All zero in the initial PID namespace. The struct offsets are zero if unknown. */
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
    __u32 task_softirq_count; /* offset of softirq_disable_cnt, with PREEMPT_RT */

    __u32 follows_children; /* children of followed tasks are followed too */
    __u32 admits_all;       /* trace all tasks, and set is_followed in each record */
    __u32 has_exclusions;
    __u32 stack_frames; /* 0 for no stacks */
    __u32 stack_copy_bytes;
    __u32 register_bytes; /* how much of struct pt_regs to copy */
    __u32 stack_pointer_at;
    __u32 tally_key_bytes;

    __u32 new_thread_id_at; /* offset of pid in task_newtask's record; 0: key by task_struct */
    __u32 dispatches_calls;
    __u32 program_counter_at;
    __u32 result_at;
    __u32 pushed_by_call;
    __u32 first_spare_slot;
    __u32 spare_slots;
    __u32 spare_tries;

    /* Offsets: in struct module, in its sect_attrs, and from a section's bin_attribute. */
    __u32 module_name_at;
    __u32 module_sections_at;
    __u32 section_list_at;
    __u32 section_address_at;

    __u32 held_record_bytes; /* the largest record that can be held, or 0 if none is */
    __u32 return_address_at;
    __u64 task_thread_pointer; /* its offset in task_struct, or 0 if that is unknown */
    __u64 kernel_address_mask; /* the bit that only the kernel's addresses have */
};

/* Offset in task_struct, and mask, of the flag that marks a 32-bit (compat) system call. */
struct probec_narrow_flag {
    __u32 at;
    __u32 mask;
};

/* The context of probec_number, which looks up a system call's number by its metadata symbol. */
struct probec_call_query {
    char symbol[96];
    __s32 number;
};

struct probec_state {
    __u32 enabled; /* handlers run only while this is set */
    __u32 adopt_children;
    __u32 seeding_done;
    __u32 exit_requested;
    __s32 exit_status;
    __u32 module_changes; /* a counter, since PROBEC_RECORD_MODULE can be lost */
    __u32 calls_overflowed;
    __u32 lacks_keeper; /* one of a word's several keepers could not be attached */
    __u32 unused[8];    /* keeps the counters off the cache line of `enabled` */

    __u64 lost;      /* records that the ring buffer had no room for */
    __u64 starved;   /* hits that found no scratch space */
    __u64 untracked; /* new tasks that probec_tasks had no room for */
    __u64 entered;   /* calls of functions whose return is probed */
    __u64 returned;
    __u64 undecided; /* hits whose condition needed a value that was unavailable */
    __u64 uncounted; /* hits that probec_tallies had no room for */
    __u64 unmarked;  /* tasks or objects that probec_marks had no room for */
    __u64 unwritten; /* lines that bpf_trace_vprintk refused */

    __u64 stopped[PROBEC_STOPS];    /* hits whose PROBE ended early, by enum probec_stop */
    __u64 stopped_at[PROBEC_STOPS]; /* the script's line at which the last one did */

    __u64 spare_block[1 + PROBEC_PRINTF_WORDS];
    __u64 recent_tasks[PROBEC_RECENT_TASKS]; /* see tasks.h */
};

#endif
