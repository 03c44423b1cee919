/* How many bytes are written to each kind of file system? This uses the kernel's own headers.
 *
 *     probec run examples/writes_by_file_system.c -I 1000
 */
#include <linux/fs.h>

#include <bpf.h>

struct name {
    char text[16];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_HASH);
    __uint(max_entries, 100);
    __type(key, struct name);
    __type(value, u64);
} bytes SEC(".maps");

SEC("write=vfs_write%return $retval file->f_inode->i_mode file->f_inode->i_sb->s_type->name:string")
int on_write(void* ctx, int err, long written, umode_t mode, const struct name* system) {
    const u64 zero = 0;
    if (err || written <= 0 || !S_ISREG(mode))
        return 0;
    bpf_map_update_elem(&bytes, system, &zero, BPF_NOEXIST);
    u64* total = bpf_map_lookup_elem(&bytes, system);
    if (total)
        *total += written;
    return 0;
}
