/* The BPF side of `probec trace`. One program serves all system calls, and probec_plans, which user
 * space fills in from the kernel's types, says what to copy for each.
 *
 * Raw tracepoints cost least. But where their programs can be preempted, the kernel skips other
 * tasks' calls meanwhile, so there the same code runs from the raw_syscalls perf events. */

#include "commands/trace/bpf/pieces.h"
#include "loader/bpf/stack.h"
#include "loader/bpf/tasks.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 2 * PROBEC_CALL_NUMBERS);
    __type(key, __u32);
    __type(value, struct probec_call_plan);
} probec_plans SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2 * PROBEC_CALL_NUMBERS);
    __type(key, __u32);
    __type(value, struct probec_call_total);
} probec_totals SEC(".maps");

struct open_call {
    __u64 began; /* 0 between calls */
    __u64 arguments[PROBEC_CALL_ARGUMENTS];
    __u64 switches; /* the task's context switch count on entry */
    __u32 number;
    __u32 slot;
    __u32 retries; /* a bit for each argument whose copy faulted on entry */
};

/* Task storage survives the thread ID change in a threaded execve, and is freed with the task. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct open_call);
} probec_open SEC(".maps");

static __always_inline struct open_call* open_call(__u64 flags) {
    return bpf_task_storage_get(&probec_open, bpf_get_current_task_btf(), 0, flags);
}

static __always_inline __u64 packed(const struct probec_copy_plan* plan) {
    return plan->kind | plan->source << 16 | (__u64)plan->unit << 32 | (__u64)plan->most << 48;
}

static __always_inline void begin_part(struct draft* draft, const struct open_call* call,
                                       __u32 part, __u64 words) {
    draft->call = (struct probec_call){bpf_get_current_task(), call->began, part, 0};
    draft->used = sizeof draft->record + sizeof draft->call + (words * sizeof(__u64));
    __builtin_memcpy(draft->values, call->arguments, sizeof call->arguments);
}

static __always_inline void send_part(struct draft* draft, const struct open_call* call,
                                      __u64 time) {
    if (draft->call.part == PROBEC_CALL_ENTRY) /* only the entry's task details are used */
        describe_task(&draft->record, PROBEC_RECORD_CALL);
    draft->record.kind = PROBEC_RECORD_CALL;
    draft->record.time = time;
    draft->record.site = call->slot;
    __u64 size = draft->used;
    barrier_var(size);
    if (size > PROBEC_CALL_BYTES + PROBEC_COPY_BYTES + sizeof(struct probec_piece) ||
        bpf_ringbuf_output(&probec_events, &draft->record, size, wake_flag()))
        __sync_fetch_and_add(&state.lost, 1);
}

static __always_inline void send_stack(void* context, const struct open_call* call) {
    struct probec_record* record;
    if (!config.stack_frames ||
        !begin_record(&record, PROBEC_RECORD_CALL, sizeof(struct probec_call) + stack_bytes()))
        return;
    *(struct probec_call*)(record + 1) =
        (struct probec_call){bpf_get_current_task(), call->began, PROBEC_CALL_STACK, 0};
    record->time = call->began;
    add_stack(context, record, sizeof(struct probec_call), 0); /* the kernel stack never varies */
    end_record(record);
}

static __always_inline void count_call(__u32 slot, __u64 time, int failed) {
    struct probec_call_total* total =
        settings.counts ? bpf_map_lookup_elem(&probec_totals, &slot) : 0;
    if (!total)
        return;
    if (!total->calls++ || time < total->shortest)
        total->shortest = time;
    if (time > total->longest)
        total->longest = time;
    total->errors += failed;
    total->time += time;
}

static __always_inline void read_arguments(struct open_call* call, struct draft* draft,
                                           __u64 registers, int is_compat) {
    bpf_probe_read_kernel(draft->registers, config.register_bytes, (void*)registers);
    for (int i = 0; i < PROBEC_CALL_ARGUMENTS; i++) {
        const __u64 value = draft->registers[settings.argument_at[is_compat][i] / 8 & 31];
        call->arguments[i] = is_compat ? (__u32)value : value;
    }
}

/* nvcsw + nivcsw, which are adjacent in task_struct. */
static __always_inline __u64 context_switches(void) {
    __u64 counts[2] = {};
    if (settings.task_switches)
        bpf_probe_read_kernel(counts, sizeof counts,
                              (void*)(bpf_get_current_task() + settings.task_switches));
    return counts[0] + counts[1];
}

static __always_inline int enter(void* context, __u32 number) {
    if (!admits_current())
        return 0;
    const int is_compat =
        (read_int(bpf_get_current_task() + settings.narrow.at) & settings.narrow.mask) != 0;
    const __u32 slot =
        at_most(number, PROBEC_CALL_NUMBERS - 1) + (is_compat ? PROBEC_CALL_NUMBERS : 0);
    const struct probec_call_plan* plan = bpf_map_lookup_elem(&probec_plans, &slot);
    if (!plan || !plan->wanted)
        return 0;
    struct open_call* call = open_call(BPF_LOCAL_STORAGE_GET_F_CREATE);
    struct draft* draft = draft_of(PROBEC_CALL_ENTRY);
    if (!call || !draft) {
        __sync_fetch_and_add(&state.starved, 1);
        return 0;
    }
    call->began = bpf_ktime_get_ns();
    call->switches = context_switches();
    call->number = number;
    call->slot = slot;
    call->retries = 0;
    if (plan->never_returns && !settings.only_failures && !settings.least_duration)
        count_call(slot, 0, 0);
    if (!settings.prints)
        return 0;
    read_arguments(call, draft, bpf_task_pt_regs(bpf_get_current_task_btf()), is_compat);
    begin_part(draft, call, PROBEC_CALL_ENTRY, PROBEC_CALL_ARGUMENTS);
    draft->call.number = number;
    __builtin_memcpy(draft->rest, call->arguments, sizeof call->arguments);
#pragma clang loop unroll(disable)
    for (__u32 i = 0; i < PROBEC_CALL_ARGUMENTS && plan->when & PROBEC_ON_ENTRY; i++)
        if (plan->copies[i].when & PROBEC_ON_ENTRY &&
            add_copy(target_of(PROBEC_CALL_ENTRY, i, 0), packed(&plan->copies[i]), is_compat) &&
            plan->copies[i].when == PROBEC_ON_ENTRY)
            call->retries |= 1U << i;
    send_stack(context, call);
    send_part(draft, call, call->began);
    return 0;
}

SEC("raw_tp/sys_enter")
int probec_raw_enter(struct bpf_raw_tracepoint_args* context) {
    return enter(context, context->args[1]);
}

/* The record has one word of common fields, then the system call's number and arguments. */
SEC("tp/raw_syscalls/sys_enter")
int probec_enter(__u64* record) {
    enter(record, record[1]);
    return 1; /* 0 would suppress the samples of other users of perf events */
}

/* Retries execve's copies that faulted on entry. The old address space is gone, but linux_binprm
 * has the path, and the new stack has argv unless an interpreter's arguments were prepended. */
SEC("raw_tp/sched_process_exec")
int probec_exec(struct bpf_raw_tracepoint_args* context) {
    const struct open_call* call = open_call(0);
    struct draft* draft = draft_of(PROBEC_CALL_MORE);
    if (!call || !draft || !call->began || !call->retries || call->slot != settings.execve_slot)
        return 0;
    const struct probec_call_plan* plan = bpf_map_lookup_elem(&probec_plans, &call->slot);
    const __u64 program = context->args[2];
    const __u64 path = read_word(program + settings.binprm_filename);
    begin_part(draft, call, PROBEC_CALL_MORE, 0);
    if (call->retries & 1)
        add_piece(target_of(PROBEC_CALL_MORE, 0, 1), path, PROBEC_COPY_BYTES, KERNEL_STRING);
    if (plan && call->retries & 2 && path == read_word(program + settings.binprm_interp))
        add_strings(target_of(PROBEC_CALL_MORE, 1, 1), read_word(program + settings.binprm_p) + 8,
                    plan->copies[1].most, 0);
    send_part(draft, call, bpf_ktime_get_ns());
    return 0;
}

static __always_inline void send_exit(struct open_call* call, __s64 result, int failed, __u64 now) {
    const struct probec_call_plan* plan = bpf_map_lookup_elem(&probec_plans, &call->slot);
    struct draft* draft = draft_of(PROBEC_CALL_EXIT);
    if (!plan || !draft)
        return;
    begin_part(draft, call, PROBEC_CALL_EXIT, 1);
    draft->call.number = context_switches() != call->switches;
    draft->rest[0] = draft->values[PROBEC_CALL_RESULT] = result;
    if (plan->replaces_memory && !failed)
        call->retries = 0;
    const __u32 when = failed ? 0 : plan->when & PROBEC_ON_EXIT;
#pragma clang loop unroll(disable)
    for (__u32 i = 0; i <= PROBEC_CALL_RESULT && (when || call->retries); i++) {
        const __u32 is_retry = call->retries >> i & 1;
        if (is_retry || plan->copies[i].when & when)
            add_copy(target_of(PROBEC_CALL_EXIT, i, is_retry), packed(&plan->copies[i]),
                     call->slot >= PROBEC_CALL_NUMBERS);
    }
    send_part(draft, call, now);
}

static __always_inline int leave(struct open_call* call, __u64 value) {
    if (!call || !call->began || !state.enabled)
        return 0;
    const __u64 now = bpf_ktime_get_ns();
    const __s64 result = call->slot >= PROBEC_CALL_NUMBERS ? (__s32)value : (__s64)value;
    const int failed = (__u64)result >= (__u64)-4095;
    if ((failed || !settings.only_failures) && now - call->began >= settings.least_duration) {
        count_call(call->slot, now - call->began, failed);
        if (settings.prints)
            send_exit(call, result, failed, now);
    }
    call->began = 0;
    return 0;
}

SEC("raw_tp/sys_exit")
int probec_raw_leave(struct bpf_raw_tracepoint_args* context) {
    return leave(open_call(0), context->args[1]);
}

/* If the kernel skipped an exit, the open call is stale, and a different number shows that. Only
 * execve and sigreturn exit with a different number than they entered with. */
SEC("tp/raw_syscalls/sys_exit")
int probec_leave(__u64* record) {
    struct open_call* call = open_call(0);
    const __s32 number = (__s32)record[1];
    if (call && call->began && number != (__s32)call->number && number != -1) {
        const struct probec_call_plan* plan = bpf_map_lookup_elem(&probec_plans, &call->slot);
        if (!plan || !plan->replaces_memory)
            call->began = 0;
    }
    leave(call, record[2]);
    return 1;
}

const char probec_license[] SEC("license") = "Dual MIT/GPL";
