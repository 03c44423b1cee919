/* What the prologue gives the runtime's probec_path(), which builds a file's path in it. */
#ifndef PROBEC_MODEL_PATH_WALK_H
#define PROBEC_MODEL_PATH_WALK_H

#include <linux/types.h>

enum { PROBEC_PATH_BYTES = 4096, PROBEC_NAME_BYTES = 256, PROBEC_PATH_STEPS = 64 };

/* The members that the walk reads. Those of struct mount are counted from its struct vfsmount. */
enum probec_path_member {
    PROBEC_DENTRY_NAME,
    PROBEC_DENTRY_PARENT,
    PROBEC_DENTRY_SUPER_BLOCK,
    PROBEC_SUPER_BLOCK_ID,
    PROBEC_MOUNT_ROOT,
    PROBEC_MOUNT_PARENT,
    PROBEC_MOUNT_POINT,
    PROBEC_MOUNT_VFSMOUNT, /* counted from struct mount */
    PROBEC_PATH_MEMBERS,
};

struct probec_path_walk {
    __u64 dentry;
    __u64 mount; /* a struct vfsmount, or 0 */
    __u64 offsets[PROBEC_PATH_MEMBERS];
    __u64 start; /* of the path so far, which grows downwards in `text` */
    __s64 failure;
    char name[PROBEC_NAME_BYTES];
    char text[PROBEC_PATH_BYTES + PROBEC_NAME_BYTES];
};

#endif
