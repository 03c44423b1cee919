/* Which TCP packets are answered with a reset? */
#include <bpf.h>
#include <linux/ip.h>
#include <linux/tcp.h>

PROBE("tcp_v4_send_reset") {
    pr_info("%pI4 to port %u: %s\n", &ip_hdr(skb)->saddr, ntohs(tcp_hdr(skb)->dest),
            sk ? "a socket refused it" : "nobody listens");
}
