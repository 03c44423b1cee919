// What a kernel offers, and how it behaves where that changes what a probe sees or misses.
//
// Distributions backport, so version numbers are never used. A feature is detected by a name that
// it added to the kernel's BTF or symbols, or by the config. facts.cpp has the table.
#pragma once

#include "common/base/ints.h"
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace probec {

enum class Feature : u8 {
    AttachCookies,
    KprobeMulti,
    TrampolineCookies, // attach cookies for fentry and fexit
    KallsymsHelper,    // bpf_kallsyms_lookup_name()
    TraceVprintk,      // bpf_trace_vprintk()
    BpfAllocator,      // so a hash map that is not preallocated is safe in a kprobe
    // The kernel runs one instance of a BPF program at a time on a CPU. While that instance is
    // preempted, other tasks' hits on the CPU are missed.
    PreemptibleRawTracepoints,
    PreemptibleSyscallTracepoints, // the same, for the perf events of the group "syscalls"
    PrivateStacks,                 // the JIT may give a program a per-CPU stack, not the task's
    WidePreemptCount,              // HARDIRQ_SHIFT is 24, not 16
    SoftirqCountInTask,            // as on PREEMPT_RT, where preempt_count does not track softirqs
    RefusesNotrace,                // kprobe events are refused in a function without an ftrace site
    SeparateModuleText,            // a module's code has an allocation of its own, without its data
    PooledModuleText,              // those are cut from huge pages, so no guard page follows
    TellsOrderedLoads,             // arm64's kprobes do not take ldar or casa for an exclusive load
};

enum class Answer : u8 { No, Yes, Unknown };

class KernelFacts {
public:
    // Each returns nullopt if the kernel lacks that source (BTF, symbols or config).
    struct Sources {
        std::function<std::optional<bool>(std::string_view)> has_btf_name;
        std::function<std::optional<bool>(std::string_view)> has_symbol;
        std::function<std::optional<std::string>()> config;
    };
    explicit KernelFacts(Sources sources) : sources_(std::move(sources)) {}

    [[nodiscard]] Answer answer(Feature feature) const;
    // If the answer is Unknown, assumes whichever cannot cause a wrong value or a silent miss.
    [[nodiscard]] bool has(Feature feature) const;

private:
    Sources sources_;
    mutable std::map<Feature, Answer> known_;
};

const KernelFacts& running_kernel();
// Whether the running kernel has BPF private stacks and the JIT, which they need, is enabled.
bool uses_private_stacks();
// Whether the running kernel may now preempt its own code. True if that cannot be told.
bool preempts_kernel_code();

} // namespace probec
