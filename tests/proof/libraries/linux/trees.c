/* Linux's maple tree, XArray and red-black tree, built with the headers that Linux has for testing
 * them in user space. Ranges and indices are stored, searched for and erased at random. */
#include "../arena.h"

/* There is one thread, so RCU need only put off nothing. */
#define _RCUPDATE_H
struct rcu_head {
    void* words[2];
};
#define rcu_read_lock() (void)0
#define rcu_read_unlock() (void)0
#define rcu_dereference(pointer) (*(volatile __typeof__(pointer)*)&(pointer))
#define rcu_dereference_raw(pointer) rcu_dereference(pointer)
#define rcu_dereference_check(pointer, condition) rcu_dereference(pointer)
#define rcu_dereference_protected(pointer, condition) (pointer)
#define rcu_assign_pointer(pointer, value) (rcu_dereference(pointer) = (value))
#define RCU_INIT_POINTER(pointer, value) ((pointer) = (value))
#define call_rcu(head, function) (void)(head)

#include <linux/kernel.h>
#include <linux/lockdep.h>
#define dump_stack() abort()

#include <lib/maple_tree.c>
#include <lib/xarray.c>
#include <tools/lib/find_bit.c>
#include <tools/lib/rbtree.c>
#include <tools/testing/radix-tree/bitmap.c>

struct kmem_cache {
    unsigned size;
};

struct kmem_cache* radix_tree_node_cachep;
int kmalloc_verbose;

OPAQUE struct kmem_cache* kmem_cache_create(const char* name, unsigned size, unsigned alignment,
                                            unsigned flags, void (*construct)(void*)) {
    struct kmem_cache* cache = arena_allocate(sizeof *cache);
    cache->size = size;
    return cache;
}

OPAQUE void* kmem_cache_alloc_lru(struct kmem_cache* cache, struct list_lru* lru, int flags) {
    char* object = (char*)(((unsigned long)arena_allocate(cache->size + 256) + 255) & ~255UL);
    if (cache == radix_tree_node_cachep)
        INIT_LIST_HEAD(&((struct xa_node*)object)->private_list);
    return object;
}

OPAQUE int kmem_cache_alloc_bulk(struct kmem_cache* cache, gfp_t flags, size_t count, void** all) {
    for (size_t i = 0; i < count; i++)
        all[i] = kmem_cache_alloc_lru(cache, NULL, (int)flags);
    return (int)count;
}

OPAQUE void kmem_cache_free(struct kmem_cache* cache, void* object) {}
OPAQUE void kmem_cache_free_bulk(struct kmem_cache* cache, size_t count, void** all) {}
OPAQUE void radix_tree_node_rcu_free(struct rcu_head* head) {}

OPAQUE static unsigned long use_maple_tree(void) {
    struct maple_tree* tree = arena_allocate(sizeof *tree);
    unsigned long* index = arena_allocate(sizeof *index);
    unsigned long sum = 0;
    mt_init_flags(tree, MT_FLAGS_ALLOC_RANGE);
    for (int i = 0; i < 60; i++) {
        const unsigned long first = next_random() % 3000;
        const unsigned long length = next_random() % (i % 16 == 15 ? 900 : 12);
        sum += mtree_store_range(tree, first, first + length, xa_mk_value(i), GFP_KERNEL);
        if (i % 6 == 5) {
            *index = next_random() % 3000;
            sum += (unsigned long)mt_find(tree, index, 4000);
            sum += (unsigned long)mt_prev(tree, first, 0);
            sum += (unsigned long)mt_next(tree, first, 4000);
            sum += (unsigned long)mtree_erase(tree, *index - 1);
            sum += (unsigned long)mtree_load(tree, first);
        }
    }
    mtree_destroy(tree);
    return sum;
}

OPAQUE static unsigned long use_xarray(void) {
    struct xarray* array = arena_allocate(sizeof *array);
    unsigned long* index = arena_allocate(sizeof *index);
    u32* id = arena_allocate(sizeof *id);
    unsigned long sum = 0;
    xa_init_flags(array, XA_FLAGS_ALLOC);
    for (int i = 0; i < 20; i++) {
        const unsigned long at = next_random() % 700;
        sum += (unsigned long)xa_store(array, at, xa_mk_value(i), GFP_KERNEL);
        sum += xa_alloc(array, id, xa_mk_value(i), XA_LIMIT(i, 900), GFP_KERNEL);
        xa_set_mark(array, i % 2 ? at : *id, XA_MARK_1);
        *index = next_random() % 700;
        sum += (unsigned long)xa_find(array, index, 900, i % 3 ? XA_PRESENT : XA_MARK_1);
        if (i % 3 == 0)
            sum += (unsigned long)xa_erase(array, *index);
    }
    xa_destroy(array);
    return sum;
}

struct item {
    struct rb_node node;
    unsigned key;
};

OPAQUE static unsigned long use_rbtree(void) {
    struct rb_root* root = arena_allocate(sizeof *root);
    unsigned long sum = 0;
    for (int i = 0; i < 60; i++) {
        struct item* item = arena_allocate(sizeof *item);
        struct rb_node** link = &root->rb_node;
        struct rb_node* parent = NULL;
        item->key = next_random();
        for (; *link;
             link = item->key < ((struct item*)parent)->key ? &parent->rb_left : &parent->rb_right)
            parent = *link;
        rb_link_node(&item->node, parent, link);
        rb_insert_color(&item->node, root);
    }
    while (root->rb_node) {
        struct rb_node* node = rb_next(root->rb_node) ?: rb_first(root);
        sum = (sum * 31) + ((struct item*)node)->key;
        rb_erase(node, root);
    }
    return sum;
}

static void run_round(int round) {
    maple_tree_init();
    radix_tree_node_cachep = kmem_cache_create("xa_node", sizeof(struct xa_node), 0, 0, NULL);
    printf("%lx\n", use_maple_tree());
    printf("%lx\n", use_xarray());
    printf("%lx\n", use_rbtree());
}
