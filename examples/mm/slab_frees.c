/* Who frees the objects of one slab cache? Its struct is private to mm/. */
#include <bpf.h>

PROBE("kmem_cache_free") {
    if (strcmp(s->name, "mm_struct") == 0)
        pr_info("%s frees %u bytes of %s\n", current->comm, s->object_size, s->name);
}
