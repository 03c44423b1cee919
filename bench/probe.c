/* examples/setscheduler.c as a PROBE. */
#include <bpf.h>

PROBE("do_sched_setscheduler") {
    if (param->sched_priority > 0)
        pr_info("%d %d %d\n", pid, policy, param->sched_priority);
}
