/* Which files can a command not open, and why?
 *
 *     probec run examples/failed_opens.c -- COMMAND
 */
#include <bpf.h>

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 200);
    __type(key, int);
    __type(value, u64);
} failures_by_errno SEC(".maps");

/* The name is read at the return: by then the kernel has paged it in. */
SEC("open=do_sys_openat2%return $retval filename:ustring@return")
int on_open(void* ctx, int err, long result, const char* name) {
    const int error = (int)-result;
    const u64 zero = 0;
    if (result >= 0)
        return 0;
    bpf_map_update_elem(&failures_by_errno, &error, &zero, BPF_NOEXIST);
    u64* count = bpf_map_lookup_elem(&failures_by_errno, &error);
    if (count)
        __sync_fetch_and_add(count, 1);
    return 1;
}
