/* The source of sites-v2.o. */
#include <bpf.h>

SEC("module=vmlinux;write=absent|vfs_write file:path current->pid file->f_mode")
int on_write(void* ctx) {
    return 1;
}
