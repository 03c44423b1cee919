/* Where does the kernel drop packets? Each drop shows its reason and the code that made it.
 *
 *     probec run examples/drops.c -I 1000
 *     probec run examples/drops.c --count reason
 */
#include <bpf.h>

u64 drops;

SEC("skb:kfree_skb reason location protocol:x")
int on_drop(void* ctx, int err, int reason) {
    __sync_fetch_and_add(&drops, 1);
    return 1;
}
