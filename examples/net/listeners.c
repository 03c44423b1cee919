/* Who begins to listen on which port, and with how long a queue? */
#include <bpf.h>

PROBE("inet_listen") {
    pr_info("%s listens on port %u with a backlog of %d\n", current->comm,
            sock->sk->__sk_common.skc_num, backlog);
}
