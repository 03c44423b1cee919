// How the running kernel behaves, where that changes what a probe sees or misses.
//
// Distributions backport, so each answer comes from a name that the change brought into the
// kernel's BTF, and not from a version number.
#pragma once

namespace probec {

// The kernel runs one instance of a program at a time on a CPU. If that one is preempted, the hits
// of all other tasks there are skipped until it goes on. Without BTF, raw tracepoints are taken to
// have this fault.
bool raw_tracepoints_can_be_preempted();
// The same for those in the group "syscalls". All other perf events still disable preemption.
bool syscall_tracepoints_can_be_preempted();

// Whether the JIT may give a program one stack for each CPU, in place of the task's own.
bool has_private_stacks();

// The lowest bit of the count of hard interrupts within the preemption count.
unsigned hardirq_shift();
// As with PREEMPT_RT, where the preemption count says nothing about soft interrupts.
bool counts_softirqs_in_tasks();

} // namespace probec
