/* The user-space API's types, and the basic ones that only the kernel's own headers have. */
#if !defined(PROBEC_LINUX_TYPES_H) && !defined(__VMLINUX_H__)
#define PROBEC_LINUX_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <uapi/linux/types.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

typedef int pid_t;
typedef unsigned int uid_t;
typedef unsigned int gid_t;
typedef unsigned int dev_t;
typedef unsigned int fmode_t;
typedef unsigned int gfp_t;
typedef unsigned int mode_t;
typedef unsigned short umode_t;
typedef int clockid_t;
typedef long ssize_t;
typedef long off_t;
typedef long long loff_t;
typedef long long ktime_t;
typedef unsigned long ino_t;
typedef unsigned long long sector_t;

#endif

#ifndef __user
#define __user
#endif
