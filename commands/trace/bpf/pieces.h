/* Appends pieces, which are copies of memory, to the system call record that is being built.
 *
 * The non-static functions are global BPF functions, which the verifier checks only once. Checked
 * at every call, for every possible record length, they would exceed its complexity limit. */
#ifndef PROBEC_SYSCALLS_PIECES_H
#define PROBEC_SYSCALLS_PIECES_H

#include "commands/trace/bpf/shared.h"
#include "loader/bpf/common.h"

volatile struct probec_call_settings settings SEC(".data");

struct draft {
    __u64 used;      /* bytes filled, counting from `record` */
    __u64 values[8]; /* the arguments and the result */
    __u64 registers[PROBEC_REGISTER_WORDS];
    struct probec_file file;
    volatile __u64 file_address; /* read back, the pointer is a scalar to the verifier */
    struct probec_record record;
    struct probec_call call;
    __u64 rest[(PROBEC_CALL_BYTES + PROBEC_COPY_BYTES) / 8];
};

/* One draft for each CPU and record part: a program never runs twice at once on a CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, PROBEC_CALL_EXIT + 1);
    __type(key, __u32);
    __type(value, struct draft);
} probec_drafts SEC(".maps");

/* Packs a piece's destination into one word: the record part, the argument and the retry flag. */
static __always_inline __u32 target_of(__u32 part, __u32 argument, __u32 is_retry) {
    return part | argument << 8 | is_retry << 16;
}

static __always_inline struct draft* draft_of(__u32 target) {
    const __u32 part = target & 0xff;
    return bpf_map_lookup_elem(&probec_drafts, &part);
}

enum source { USER_BYTES, USER_STRING, KERNEL_BYTES, KERNEL_STRING };

/* Copies memory into the draft as one piece. Returns 0, or -1 on failure. */
__noinline int add_piece(__u32 target, __u64 address, __u64 size, __u32 source) {
    struct draft* draft = draft_of(target);
    if (!draft)
        return -1;
    __u64 used = draft->used;
    barrier_var(used);
    if (used > PROBEC_CALL_BYTES)
        return -1;
    struct probec_piece* piece = (void*)&draft->record + used;
    barrier_var(size);
    if (size > PROBEC_COPY_BYTES)
        size = PROBEC_COPY_BYTES;
    const void* from = (const void*)address;
    long got = 0;
    if (source == USER_STRING)
        got = bpf_probe_read_user_str(piece + 1, size, untagged(address));
    else if (source == KERNEL_STRING)
        got = bpf_probe_read_kernel_str(piece + 1, size, from);
    else if (size)
        got = (source == USER_BYTES ? bpf_probe_read_user(piece + 1, size, untagged(address))
                                    : bpf_probe_read_kernel(piece + 1, size, from))
                  ?: (long)size;
    *piece = (struct probec_piece){target >> 8 & 0xff, target >> 16, (__s32)got};
    draft->used = used + sizeof *piece + (got > 0 ? (got + 7) & ~7L : 0);
    return got < 0 ? -1 : 0;
}

static __always_inline __u64 at_most(__u64 value, __u64 most) {
    return value < most ? value : most;
}

__noinline int add_strings(__u32 target, __u64 vector, __u64 most, __u32 is_compat) {
    const __u32 step = is_compat ? 4 : 8;
#pragma clang loop unroll(disable)
    for (__u64 i = 0; i <= PROBEC_VECTOR_STRINGS; i++) {
        __u64 string = 0;
        if (bpf_probe_read_user(&string, step, untagged(vector + (i * step))))
            return add_piece(target, 0, 1, USER_BYTES); /* records the failure */
        if (!string)
            return add_piece(target, 0, 0, USER_BYTES);
        if (i < PROBEC_VECTOR_STRINGS && add_piece(target, string, most, USER_STRING))
            return -1;
    }
    return 0;
}

__noinline int add_buffers(__u32 target, __u64 vector, __u64 count, __u64 most) {
    __u64 buffer[2];
    int failed = add_piece(target, vector, at_most(count, PROBEC_VECTOR_BUFFERS) * sizeof buffer,
                           USER_BYTES);
#pragma clang loop unroll(disable)
    for (__u64 i = 0; i < PROBEC_VECTOR_BUFFERS && i < count; i++) {
        if (bpf_probe_read_user(buffer, sizeof buffer, untagged(vector + (i * sizeof buffer))))
            return -1;
        failed |= add_piece(target, buffer[0], at_most(buffer[1], most), USER_BYTES);
    }
    return failed;
}

static __always_inline int add_message(__u32 target, __u64 address, __u64 most) {
    __u64 head[7]; /* struct user_msghdr: msg_name, msg_namelen, msg_iov, msg_iovlen, ... */
    if (add_piece(target, address, sizeof head, USER_BYTES) ||
        bpf_probe_read_user(head, sizeof head, untagged(address)))
        return -1;
    const int failed = add_piece(
        target, head[0], head[0] ? at_most((__u32)head[1], PROBEC_ADDRESS_BYTES) : 0, USER_BYTES);
    return add_buffers(target, head[2], head[3], most) | failed;
}

static __always_inline __u64 file_of(__u32 descriptor) {
    const __u64 table =
        read_word(read_word(bpf_get_current_task() + settings.task_files) + settings.files_fdt);
    if (descriptor >= read_int(table + settings.fdtable_max_fds))
        return 0;
    return read_word(read_word(table + settings.fdtable_fd) + (descriptor * sizeof table));
}

/* Copies a descriptor's path by walking dentries. By the time that user space could read /proc, the
 * descriptor might have been reused. */
__noinline int add_path(__u32 target, __u32 descriptor) {
    struct draft* draft = draft_of(target);
    const __u64 file = file_of(descriptor);
    if (!draft || !file)
        return 0;
    __u64 dentry = read_word(file + settings.file_dentry);
    __u64 mount = read_word(file + settings.file_mnt) - settings.mount_mnt;
    const __u64 operations = read_word(dentry + settings.dentry_op);
    const int is_root = read_word(dentry + settings.dentry_parent) == dentry;
    draft->file.inode = read_word(read_word(dentry + settings.dentry_inode) + settings.inode_ino);
    draft->file.names_itself = is_root && operations && read_word(operations + settings.op_dname);
    draft->file.is_deleted = !is_root && !read_word(dentry + settings.dentry_hashed);
    draft->file_address = (__u64)&draft->file;
    add_piece(target, draft->file_address, sizeof draft->file, KERNEL_BYTES);
    add_piece(target,
              read_word(read_word(read_word(dentry + settings.dentry_sb) + settings.sb_type)), 32,
              KERNEL_STRING);
    if (draft->file.names_itself) {
        add_piece(target, read_word(dentry + settings.dentry_name), 256, KERNEL_STRING);
        return add_piece(target, 0, 0, KERNEL_BYTES);
    }
#pragma clang loop unroll(disable)
    for (int i = 0; i < PROBEC_PATH_NAMES; i++) {
        const int tops_mount =
            dentry == read_word(mount + settings.mount_mnt + settings.vfsmount_root);
        const __u64 above =
            read_word(tops_mount ? mount + settings.mount_parent : dentry + settings.dentry_parent);
        if (above == (tops_mount ? mount : dentry))
            return tops_mount ? add_piece(target, 0, 0, KERNEL_BYTES) : 0;
        if (tops_mount) {
            dentry = read_word(mount + settings.mount_mountpoint);
            mount = above;
        } else {
            add_piece(target, read_word(dentry + settings.dentry_name), 256, KERNEL_STRING);
            dentry = above;
        }
    }
    return 0;
}

static __always_inline __u32 read_user_int(__u64 address) {
    __u32 value;
    bpf_probe_read_user(&value, sizeof value, untagged(address));
    return value;
}

/* Copies what one argument points at, as `packed`, a probec_copy_plan, says. */
__noinline int add_copy(__u32 target, __u64 packed, __u32 is_compat) {
    struct probec_copy_plan plan;
    __builtin_memcpy(&plan, &packed, sizeof plan);
    const struct draft* draft = draft_of(target);
    if (!draft)
        return 0;
    const __u64 value = draft->values[target >> 8 & 7];
    const __u64 other = draft->values[plan.source & 7];
    __u64 count = 1;
    if (plan.kind == PROBEC_COPY_PATH) {
        add_path(target, value);
        return 0;
    }
    if (!value)
        return 0;
    switch (plan.kind) {
    case PROBEC_COPY_STRING: return add_piece(target, value, plan.most, USER_STRING);
    case PROBEC_COPY_STRINGS: return add_strings(target, value, plan.most, is_compat);
    case PROBEC_COPY_BUFFERS: return add_buffers(target, value, other, plan.most);
    case PROBEC_COPY_MESSAGE: return add_message(target, value, plan.most);
    case PROBEC_COPY_BY_ARGUMENT: count = (__u32)other; break;
    case PROBEC_COPY_BY_POINTER: count = read_user_int(other); break;
    case PROBEC_COPY_BY_MEMBER: count = read_user_int(value + plan.source) ?: 64; break;
    }
    return add_piece(target, value, at_most(count * plan.unit, plan.most), USER_BYTES);
}

#endif
