/* Who writes more than a page at once, and where in which file? */
#include <bpf.h>
#include <linux/fs.h>

PROBE("vfs_write") {
    struct inode* inode = file_inode(file);
    if (S_ISREG(inode->i_mode) && count > PAGE_SIZE)
        pr_info("%s wrote %zu to %pD at %lld\n", current->comm, count, file, *pos);
}
