/* The constants and structs that the system call tracer shares with calls.c. */
#ifndef PROBEC_SYSCALLS_SHARED_H
#define PROBEC_SYSCALLS_SHARED_H

#include "loader/bpf/shared.h"

enum {
    PROBEC_CALL_ARGUMENTS = 6,
    PROBEC_CALL_RESULT = 6, /* the result's index, after the arguments */
    /* A system call's slot is its number, plus PROBEC_CALL_NUMBERS for a 32-bit call. The last slot
     * of each half stands for all higher numbers. */
    PROBEC_CALL_NUMBERS = 1024,
    PROBEC_COPY_BYTES = 4104,  /* the largest piece */
    PROBEC_CALL_BYTES = 28000, /* no piece starts beyond this offset in a record */
    PROBEC_VECTOR_STRINGS = 64,
    PROBEC_VECTOR_BUFFERS = 8,
    PROBEC_PATH_NAMES = 48,
    PROBEC_ADDRESS_BYTES = 128,
};

/* Each kind produces one piece, unless noted. */
enum probec_copy_kind {
    PROBEC_COPY_NOTHING,
    PROBEC_COPY_STRING,
    PROBEC_COPY_FIXED,
    PROBEC_COPY_BY_ARGUMENT, /* `source` is the position of the count, which is in `unit`s */
    PROBEC_COPY_BY_POINTER,  /* ... or of a pointer to it */
    PROBEC_COPY_BY_MEMBER,   /* `source` is the offset of the 32-bit size */
    PROBEC_COPY_STRINGS,     /* a piece for each string, then an empty one at the NULL */
    PROBEC_COPY_BUFFERS,     /* the iovecs, of which `source` has the count, and then each buffer */
    PROBEC_COPY_MESSAGE,     /* the msghdr, its msg_name, and then as for buffers */
    /* A probec_file, the file system's name, the path's components in reverse, an empty piece. */
    PROBEC_COPY_PATH,
};

enum { PROBEC_ON_ENTRY = 1, PROBEC_ON_EXIT = 2 };

struct probec_copy_plan {
    __u8 kind;
    __u8 when;
    __u16 source;
    __u16 unit;
    __u16 most;
};

struct probec_call_plan {
    __u8 wanted;
    __u8 when; /* the OR of its copies' `when` */
    __u8 never_returns;
    __u8 replaces_memory; /* execve: success replaces the address space */
    struct probec_copy_plan copies[PROBEC_CALL_RESULT + 1];
};

struct probec_call_settings {
    __u32 prints;
    __u32 counts;
    __u32 only_failures;
    __u32 execve_slot;
    __u64 least_duration;
    __u16 argument_at[2][PROBEC_CALL_ARGUMENTS]; /* in pt_regs, of a 64-bit and a 32-bit call */
    struct probec_narrow_flag narrow;
    __u32 task_switches; /* offset of nvcsw in task_struct if hits can be skipped, or else 0 */
    /* Offsets in the kernel's structs. */
    __u32 binprm_filename, binprm_interp, binprm_p;
    __u32 task_files, files_fdt, fdtable_max_fds, fdtable_fd, file_mnt, file_dentry;
    __u32 dentry_parent, dentry_name, dentry_inode, dentry_op, dentry_sb, dentry_hashed, op_dname;
    __u32 inode_ino, sb_type, vfsmount_root, mount_mnt, mount_parent, mount_mountpoint;
};

enum probec_call_part { PROBEC_CALL_STACK, PROBEC_CALL_ENTRY, PROBEC_CALL_MORE, PROBEC_CALL_EXIT };

/* The payload of a PROBEC_RECORD_CALL, whose `site` is the slot. The arguments follow for an entry,
 * and the result for an exit. Then come the pieces. */
struct probec_call {
    __u64 task;
    __u64 began; /* with `task`, it ties the parts together */
    __u32 part;
    __u32 number; /* entry: the call's number; exit: 1 if the task was switched out since */
};

/* Followed by the bytes, padded to a word. */
struct probec_piece {
    __u16 argument;
    __u16 is_retry; /* repeats a copy that faulted on entry */
    __s32 size;     /* negative after a failure */
};

struct probec_file {
    __u64 inode;
    __u32 names_itself; /* its dentry has d_dname, as for a pipe or a socket */
    __u32 is_deleted;
};

struct probec_call_total {
    __u64 calls, errors, time, shortest, longest;
};

#endif
