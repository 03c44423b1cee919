/* Who connects to where, and with which congestion control? */
#include <bpf.h>
#include <net/tcp.h>

PROBE("tcp_connect") {
    if (sk->sk_family == AF_INET)
        pr_info("%s to %pI4:%u with %s, window %u\n", current->comm, &sk->sk_daddr,
                ntohs(sk->sk_dport), inet_csk(sk)->icsk_ca_ops->name, tcp_sk(sk)->snd_cwnd);
}
