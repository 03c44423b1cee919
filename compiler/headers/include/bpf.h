/* All that most scripts need: SEC, map definitions, the BPF helpers and the kernel's basic types.
 * If a script defines one of these names itself, probec renames the one here. */
#ifndef PROBEC_BPF_H
#define PROBEC_BPF_H

#include <linux/types.h>

#include <asm/ptrace.h>
#include <linux/version.h>
#include <uapi/linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_tracing.h>

#include <probec/perf.h>

/* Prints to probec's output, among the events. The format must be a string literal. */
int printf(const char* format, ...) __attribute__((format(__printf__, 1, 2)));

/* Switches all probes off and ends the run. The handler itself goes on to its end. */
void probec_exit(int status);

#endif
