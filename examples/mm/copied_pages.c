/* Which pages of which files are copied because a task writes to them? */
#include <bpf.h>
#include <linux/mm.h>

PROBE("handle_mm_fault") {
    if (vma->vm_file && (flags & FAULT_FLAG_WRITE) && !(vma->vm_flags & VM_SHARED))
        pr_info("page %lu of %pD\n", vma->vm_pgoff + ((address - vma->vm_start) >> PAGE_SHIFT),
                vma->vm_file);
}
