/* All that most scripts need: SEC, map definitions, the BPF helpers and the kernel's basic types.
 */
#ifndef PROBEC_BPF_H
#define PROBEC_BPF_H

#include <linux/types.h>

#include <asm/ptrace.h>
#include <linux/bpf.h>
#include <linux/version.h>

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_tracing.h>

#endif
