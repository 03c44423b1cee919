/* Who needs pages that are next to each other, and may they wait for them? */
#include <bpf.h>

PROBE("get_page_from_freelist") {
    if (order >= 2)
        pr_info("%s wants %d pages with %pGg\n", current->comm, 1 << order, &gfp_mask);
}
