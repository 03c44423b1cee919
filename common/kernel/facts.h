// What a kernel offers, and how it behaves where that changes what a probe sees or misses.
//
// Distributions backport, so no answer comes from a version number. Each comes from a name that the
// feature brought into the kernel's BTF or its symbols, or from its config. facts.cpp has the
// table.
#pragma once

#include "common/base/ints.h"
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace probec {

enum class Feature : u8 {
    KprobeMulti,
    KallsymsHelper, // bpf_kallsyms_lookup_name()
    BpfAllocator,   // so a hash map that is not preallocated is safe in a kprobe
    // The kernel runs one instance of a program at a time on a CPU. If that one is preempted, the
    // hits of all other tasks there are skipped until it goes on.
    PreemptibleRawTracepoints,
    PreemptibleSyscallTracepoints, // the same, for the perf events of the group "syscalls"
    PrivateStacks,      // the JIT may give a program one stack for each CPU, in place of the task's
    WidePreemptCount,   // HARDIRQ_SHIFT is 24, not 16
    SoftirqCountInTask, // as with PREEMPT_RT, where the preempt count says nothing about softirqs
    RefusesNotrace,     // kprobe events are refused in a function without an ftrace site
};

enum class Answer : u8 { No, Yes, Unknown };

class KernelFacts {
public:
    // Each gives nothing where the kernel lacks that source.
    struct Sources {
        std::function<std::optional<bool>(std::string_view)> has_btf_name;
        std::function<std::optional<bool>(std::string_view)> has_symbol;
        std::function<std::optional<std::string>()> config;
    };
    explicit KernelFacts(Sources sources) : sources_(std::move(sources)) {}

    [[nodiscard]] Answer answer(Feature feature) const;
    // An unknown answer counts as the one that can give no wrong value and no silent miss.
    [[nodiscard]] bool has(Feature feature) const;

private:
    Sources sources_;
    mutable std::map<Feature, Answer> known_;
};

const KernelFacts& running_kernel();
// Whether the running kernel may give a program a private stack, which also takes its JIT.
bool uses_private_stacks();

} // namespace probec
