/* Who waits for the disk, and on which file system? */
#include <bpf.h>

PROBE("vfs_fsync_range") {
    pr_info("%s syncs %pD on %s%s\n", current->comm, file, file->f_inode->i_sb->s_type->name,
            datasync ? ", data only" : "");
}
