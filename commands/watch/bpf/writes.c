/* The BPF side of `probec watch --writes`. */

#include "commands/watch/bpf/shared.h"
#include "loader/bpf/marks.h"
#include "loader/bpf/stack.h"
#include "loader/bpf/tasks.h"

/* Its value puts it in .data, apart from the runtime's state. */
volatile struct probec_watch_settings settings = {.peeked = 1};

/* A watchpoint fires after the write, in any task. */
SEC("perf_event")
int probec_written(void* context) {
    const __u32 number = bpf_get_attach_cookie(context) % PROBEC_WATCHPOINTS;
    struct probec_write write = {settings.watchpoints[number].word, 0, 0};
    struct probec_record* record;
    write.value = read_word(write.word);
    __sync_fetch_and_add(&settings.runs, 1);
    if (!write.word || !begin_record(&record, PROBEC_RECORD_WRITE, sizeof write + stack_bytes()))
        return 0;
    record->site = number;
    *(struct probec_write*)(record + 1) = write;
    add_stack(context, record, sizeof write, 1);
    end_record(record);
    return 0;
}

static __always_inline int report_free(__u64 start, __u64 size) {
    for (__u32 number = 0; number < PROBEC_WATCHPOINTS; number++) {
        const __u64 object = settings.watchpoints[number].object;
        struct probec_record* record;
        if (!object || object - start >= size)
            continue;
        /* The address may be a new object's before probec has read this record. */
        bpf_map_delete_elem(&probec_marks, &object);
        if (!begin_record(&record, PROBEC_RECORD_WRITE, sizeof(struct probec_write)))
            continue;
        record->site = number;
        *(struct probec_write*)(record + 1) =
            (struct probec_write){settings.watchpoints[number].word, 0, 1};
        end_record(record);
    }
    return 0;
}

SEC("raw_tp/kfree")
int probec_kfree(struct bpf_raw_tracepoint_args* context) {
    return report_free(context->args[1], 1);
}

/* The object may be embedded in the one that is freed, as an inode is. */
SEC("raw_tp/kmem_cache_free")
int probec_cache_free(struct bpf_raw_tracepoint_args* context) {
    return report_free(context->args[1], settings.object_size_at
                                             ? read_int(context->args[2] + settings.object_size_at)
                                             : 1);
}

SEC("raw_tp")
int probec_peek(void) {
    __u64 word = 0;
    const long error = bpf_probe_read_kernel(&word, sizeof word, (const void*)settings.peeked);
    settings.peeked = word;
    return error != 0;
}

const char probec_license[] SEC("license") = "Dual MIT/GPL";
