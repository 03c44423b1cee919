/* :path. The walk keeps its state in memory and not in registers, so that the verifier sees the
 * same state at the start of each step, whichever way the last one went. */
#ifndef PROBEC_LOADER_PATHS_H
#define PROBEC_LOADER_PATHS_H

#include "common/model/path_walk.h"
#include "loader/bpf/common.h"

typedef volatile struct probec_path_walk Walk;

static __always_inline __u64 follow(Walk* walk, __u64 object, enum probec_path_member member) {
    __u64 value;
    const long failure =
        bpf_probe_read_kernel(&value, sizeof value, (void*)(object + walk->offsets[member]));
    walk->failure |= failure;
    return value;
}

/* The start becomes negative if the path is too long. */
static __always_inline void prepend_byte(Walk* walk, char byte) {
    walk->start -= 1;
    walk->text[walk->start % PROBEC_PATH_BYTES] = byte;
}

static __always_inline void prepend_name(Walk* walk, __u64 name) {
    const long size = bpf_probe_read_kernel_str((void*)walk->name, sizeof walk->name, (void*)name);
    walk->failure |= size;
    walk->start -= (size - 1) & (PROBEC_NAME_BYTES - 1);
    bpf_probe_read_kernel((void*)&walk->text[walk->start % PROBEC_PATH_BYTES],
                          (size - 1) & (PROBEC_NAME_BYTES - 1), (void*)walk->name);
}

/* Goes up one dentry or one mount. True at the top. */
static __always_inline int step_up(Walk* walk) {
    const __u64 dentry = walk->dentry;
    const int is_empty = walk->start == PROBEC_PATH_BYTES - 1;
    if (walk->mount && dentry == follow(walk, walk->mount, PROBEC_MOUNT_ROOT)) {
        const __u64 parent =
            follow(walk, walk->mount, PROBEC_MOUNT_PARENT) + walk->offsets[PROBEC_MOUNT_VFSMOUNT];
        if (parent == walk->mount) {
            if (is_empty)
                prepend_byte(walk, '/');
            return 1;
        }
        walk->dentry = follow(walk, walk->mount, PROBEC_MOUNT_POINT);
        walk->mount = parent;
        return 0;
    }
    walk->dentry = follow(walk, dentry, PROBEC_DENTRY_PARENT);
    if (walk->dentry != dentry || is_empty)
        prepend_name(walk, follow(walk, dentry, PROBEC_DENTRY_NAME));
    if (walk->dentry != dentry) {
        prepend_byte(walk, '/');
        return 0;
    }
    /* No mount says where this file system is, so the path begins with its name. */
    prepend_byte(walk, ':');
    prepend_name(walk, follow(walk, dentry, PROBEC_DENTRY_SUPER_BLOCK) +
                           walk->offsets[PROBEC_SUPER_BLOCK_ID]);
    return 1;
}

/* The result is negative for a failure. */
ROUTINE long probec_path(Walk* walk, char* to, __u64 size) {
    walk->failure = 0;
    walk->start = PROBEC_PATH_BYTES;
    prepend_byte(walk, 0);
#pragma clang loop unroll(disable)
    for (int step = 0; step < PROBEC_PATH_STEPS; step++)
        if (step_up(walk))
            return bpf_probe_read_kernel_str(to, size,
                                             (void*)&walk->text[walk->start % PROBEC_PATH_BYTES]) |
                   walk->failure | (__s64)walk->start;
    return -1;
}

#endif
