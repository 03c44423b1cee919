/* How large was each address space when it ended? */
#include <bpf.h>

PROBE("exit_mmap") {
    pr_info("%s had %d mappings of %lu KiB in all\n", current->comm, mm->map_count,
            mm->total_vm * PAGE_SIZE / 1024);
}
