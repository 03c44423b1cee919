/* Which programs are run, and by whom? */
#include <bpf.h>

PROBE("begin_new_exec") {
    pr_info("%s runs %s with %d arguments\n", current->real_parent->comm, bprm->filename,
            bprm->argc - 1);
}
