/* Comes first in a script that includes vmlinux.h, and keeps out the headers that it replaces. */
#include <vmlinux.h>

#define _LINUX_TYPES_H
#define __LINUX_BPF_H__
#define _UAPI__LINUX_BPF_H__
#define __ASM_PTRACE_H
#include <linux/bpf_common.h>
