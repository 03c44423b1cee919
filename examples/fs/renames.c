/* What is renamed to what, and does that replace a file? */
#include <bpf.h>

PROBE("vfs_rename") {
    pr_info("%pd becomes %pd%s\n", rd->old_dentry, rd->new_dentry,
            rd->new_dentry->d_inode ? ", replacing it" : "");
}
