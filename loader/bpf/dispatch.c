/* The programs of loader/attach/syscall_dispatch.h. */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "loader/bpf/shared.h"

const volatile struct probec_narrow_flag narrow = {};

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, PROBEC_DISPATCHED_CALLS);
    __type(key, __u32);
    __type(value, __u32);
} probec_targets SEC(".maps");

/* Skips 32-bit (compat) system calls, as the `syscalls:` tracepoints do. */
SEC("tp/raw_syscalls/sys_enter")
int probec_dispatch(__u64* record) {
    __u32 flags = 0;
    bpf_probe_read_kernel(&flags, sizeof flags, (void*)(bpf_get_current_task() + narrow.at));
    if (!(flags & narrow.mask))
        bpf_tail_call(record, &probec_targets, record[1]);
    return 1;
}

/* Looks up a system call's number: syscall_metadata has syscall_nr after the name pointer. */
SEC("syscall")
int probec_number(struct probec_call_query* query) {
    char symbol[sizeof query->symbol];
    __u64 address = 0;
    __s32 number = -1;
    bpf_probe_read_kernel(symbol, sizeof symbol, query->symbol);
    if (!bpf_kallsyms_lookup_name(symbol, sizeof symbol, 0, &address) &&
        bpf_probe_read_kernel(&number, sizeof number, (void*)(address + 8)))
        number = -1;
    query->number = number;
    return 0;
}

const char probec_license[] SEC("license") = "Dual MIT/GPL";
