/* Who removes files, and how large were they? */
#include <bpf.h>

PROBE("vfs_unlink") {
    pr_info("%s removes %pd2, of %lld bytes\n", current->comm, dentry, dentry->d_inode->i_size);
}
