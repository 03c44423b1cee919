/* libbpf's header, and what its later releases add. */
#include_next <bpf/bpf_tracing.h>

#ifndef BPF_UPROBE
#define BPF_UPROBE BPF_KPROBE
#define BPF_URETPROBE BPF_KRETPROBE
#endif

#if !defined(PT_REGS_PARM6) && defined(bpf_target_x86)
#define PT_REGS_PARM6(registers) ((registers)->r9)
#elif !defined(PT_REGS_PARM6) && defined(bpf_target_arm64)
#define PT_REGS_PARM6(registers) (__PT_REGS_CAST(registers)->regs[5])
#endif
