/* Who wakes the tasks of one name? */
#include <bpf.h>

PROBE("try_to_wake_up") {
    if (strstr(p->comm, "sleep"))
        pr_info("%s wakes %s/%d from state %#x\n", current->comm, p->comm, p->pid, p->__state);
}
