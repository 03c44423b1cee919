/* What a probe's ctx points at. The kernel and user space name x86's registers differently. */
#if defined(__VMLINUX_H__)
#elif !defined(__TARGET_ARCH_x86)
#include <uapi/asm/ptrace.h>
#elif !defined(_ASM_X86_PTRACE_H)
#define _ASM_X86_PTRACE_H

#define PROBEC_REGISTER(kernel, user)                                                              \
    union {                                                                                        \
        unsigned long kernel, user;                                                                \
    }

struct pt_regs {
    unsigned long r15, r14, r13, r12;
    PROBEC_REGISTER(bp, rbp);
    PROBEC_REGISTER(bx, rbx);
    unsigned long r11, r10, r9, r8;
    PROBEC_REGISTER(ax, rax);
    PROBEC_REGISTER(cx, rcx);
    PROBEC_REGISTER(dx, rdx);
    PROBEC_REGISTER(si, rsi);
    PROBEC_REGISTER(di, rdi);
    PROBEC_REGISTER(orig_ax, orig_rax);
    PROBEC_REGISTER(ip, rip);
    unsigned long cs;
    PROBEC_REGISTER(flags, eflags);
    PROBEC_REGISTER(sp, rsp);
    unsigned long ss;
};

#undef PROBEC_REGISTER
#endif
