/* Which calls of a function take long, and who made them?
 *
 *     probec run examples/slow_calls.c -D FUNCTION='"vfs_fsync_range"' -D MILLISECONDS=5
 * --max-stack 20
 */
#include <bpf.h>

#ifndef FUNCTION
#define FUNCTION "vfs_read"
#endif
#ifndef MILLISECONDS
#define MILLISECONDS 100
#endif

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 10000);
    __type(key, u64);
    __type(value, u64);
} began SEC(".maps");

SEC("inlines=no;entry=" FUNCTION)
int on_entry(void* ctx) {
    const u64 task = bpf_get_current_pid_tgid();
    const u64 now = bpf_ktime_get_ns();
    bpf_map_update_elem(&began, &task, &now, BPF_ANY);
    return 0;
}

SEC("inlines=no;slow=" FUNCTION "%return $params")
int on_return(void* ctx) {
    const u64 task = bpf_get_current_pid_tgid();
    const u64* start = bpf_map_lookup_elem(&began, &task);
    if (!start)
        return 0;
    const u64 taken = (bpf_ktime_get_ns() - *start) / 1000000;
    bpf_map_delete_elem(&began, &task);
    if (taken >= MILLISECONDS)
        printf("%s took %llu ms\n", FUNCTION, taken);
    return taken >= MILLISECONDS;
}
