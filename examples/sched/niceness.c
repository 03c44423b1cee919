/* Whose priority is changed? */
#include <bpf.h>

PROBE("set_user_nice") {
    pr_info("%s goes from nice %d to %ld\n", p->comm, p->static_prio - 120, nice);
}
