/* Appends the kernel and user stack traces to a record. */
#ifndef PROBEC_LOADER_STACK_H
#define PROBEC_LOADER_STACK_H

#include "loader/bpf/common.h"

static __always_inline __u32 stack_bytes(void) {
    if (!config.stack_frames)
        return 0;
    return sizeof(struct probec_stack) + (config.stack_frames * 2 * sizeof(__u64)) +
           config.stack_copy_bytes;
}

/* Copies the user's pt_regs and stack, for unwinding code without frame pointers. The stack's end
 * is unknown, so a copy that faults is redone in chunks that do not cross a page. */
static __always_inline void copy_user_stack(struct probec_stack* stack, char* copy) {
    const void* registers = (void*)bpf_task_pt_regs(bpf_get_current_task_btf());
    if (bpf_probe_read_kernel(stack->registers, config.register_bytes, registers))
        return;
    const __u64 from =
        read_word((__u64)registers + config.stack_pointer_at) & -(__u64)PROBEC_STACK_CHUNK;
    const __u32 size = config.stack_copy_bytes;
    __u32 done = size;
    if (bpf_probe_read_user(copy, size, (void*)from)) {
#pragma clang loop unroll(disable)
        for (done = 0; done < size; done += PROBEC_STACK_CHUNK)
            if (bpf_probe_read_user(copy + done, PROBEC_STACK_CHUNK, (void*)(from + done)))
                break;
    }
    stack->copied_from = from;
    stack->copied = done;
}

/* The record must have stack_bytes() of room after its payload. */
static __always_inline void add_stack(void* context, struct probec_record* record, __u64 payload,
                                      int with_kernel) {
    if (!config.stack_frames)
        return;
    struct probec_stack* stack = (void*)(record + 1) + payload;
    char* chains = (char*)(stack + 1);
    const __u64 chain = config.stack_frames * sizeof(__u64);
    record->stack_bytes = stack_bytes();
    stack->frames = config.stack_frames;
    stack->kernel_bytes = with_kernel ? (__s32)bpf_get_stack(context, chains, chain, 0) : 0;
    stack->user_bytes = (__s32)bpf_get_stack(context, chains + chain, chain, BPF_F_USER_STACK);
    stack->copied = 0;
    if (config.stack_copy_bytes && stack->user_bytes > 0)
        copy_user_stack(stack, chains + (2 * chain));
    /* The kernel's trace leaves out a return address that is only in the link register. It goes in
     * the last word, which unwinding does not need. */
    if (!config.pushed_by_call)
        stack->registers[PROBEC_REGISTER_WORDS - 1] =
            read_word((__u64)context + config.return_address_at);
}

#endif
