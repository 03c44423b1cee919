/* Which UDP datagrams arrive, on which device? */
#include <bpf.h>
#include <linux/ip.h>
#include <linux/netdevice.h>
#include <linux/udp.h>

PROBE("udp_rcv") {
    pr_info("%s: %zu bytes from %pI4 to port %u\n", skb->dev->name,
            ntohs(udp_hdr(skb)->len) - sizeof(struct udphdr), &ip_hdr(skb)->saddr,
            ntohs(udp_hdr(skb)->dest));
}
