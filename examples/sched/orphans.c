/* Who exits and leaves children behind? */
#include <bpf.h>

PROBE("do_exit") {
    struct task_struct* child;
    list_for_each_entry(child, &current->children, sibling)
        pr_info("%s leaves %s/%d behind\n", current->comm, child->comm, child->pid);
}
