#include "common/kernel/facts.h"
#include "common/base/file.h"
#include "common/kernel/btf.h"
#include "common/kernel/running.h"
#include <algorithm>
#include <fmt/format.h>

namespace probec {
namespace {

// How to detect a feature: by BTF name, then symbol, then config option. Empty fields are skipped.
struct Evidence {
    Feature feature;
    std::string_view btf_name;
    std::string_view symbol;
    std::string_view disabling_option; // checked if the symbol is missing, as it may be inlined
    bool assumed = false;
};

constexpr Evidence evidence[] = {
    {Feature::AttachCookies, "bpf_cookie", "bpf_get_attach_cookie_trace"},
    {Feature::KprobeMulti, "bpf_kprobe_multi_link", "kprobe_multi_link_handler"},
    {Feature::TrampolineCookies, "bpf_tramp_run_ctx"},
    {Feature::KallsymsHelper, "bpf_kallsyms_lookup_name", "bpf_kallsyms_lookup_name"},
    {.feature = Feature::TraceVprintk,
     .btf_name = "bpf_trace_vprintk",
     .symbol = "bpf_trace_vprintk",
     .assumed = true},
    {Feature::BpfAllocator, "bpf_mem_alloc", "bpf_mem_alloc"},
    // Preemptible tracepoints are protected by SRCU-fast, which introduced struct srcu_ctr.
    {.feature = Feature::PreemptibleRawTracepoints, .btf_name = "srcu_ctr", .assumed = true},
    {Feature::PreemptibleSyscallTracepoints, "trace_call_bpf_faultable",
     "trace_call_bpf_faultable"},
    {.feature = Feature::PrivateStacks, .btf_name = "priv_stack_mode", .assumed = true},
    // local_interrupt_disable() added an 8-bit count to preempt_count, below the hardirq count.
    {Feature::WidePreemptCount, "_local_interrupt_enable", "_local_interrupt_enable"},
    {.feature = Feature::SoftirqCountInTask, .btf_name = "softirq_disable_cnt", .assumed = true},
    {Feature::RefusesNotrace, "", "__within_notrace_func", "CONFIG_KPROBE_EVENTS_ON_NOTRACE"},
    {.feature = Feature::SeparateModuleText, .btf_name = "module_memory", .assumed = true},
    {Feature::PooledModuleText, "execmem_cache_clean", "execmem_cache_clean"},
    // The series that added this function also narrowed the decoder's masks.
    {Feature::TellsOrderedLoads, "", "aarch64_insn_gen_load_acq_store_rel"},
};

const Evidence& evidence_for(Feature feature) {
    return *std::ranges::find(evidence, feature, &Evidence::feature);
}

std::optional<bool> weigh(const Evidence& row, const KernelFacts::Sources& sources) {
    if (const auto found = row.btf_name.empty() ? std::nullopt : sources.has_btf_name(row.btf_name))
        return found;
    const auto found = row.symbol.empty() ? std::nullopt : sources.has_symbol(row.symbol);
    if (found == true || row.disabling_option.empty())
        return found;
    // Kconfig writes this line only for an option whose dependencies are met.
    const auto config = sources.config();
    if (!config)
        return std::nullopt;
    return config->find(fmt::format("# {} is not set", row.disabling_option)) != std::string::npos;
}

std::optional<bool> kallsyms_has(std::string_view name) {
    std::optional<bool> found;
    for_each_kernel_symbol([&](const KernelSymbol& symbol) {
        found = symbol.name == name;
        return !*found;
    });
    return found;
}

} // namespace

Answer KernelFacts::answer(Feature feature) const {
    if (!known_.contains(feature)) {
        const auto found = weigh(evidence_for(feature), sources_);
        known_[feature] = !found ? Answer::Unknown : *found ? Answer::Yes : Answer::No;
    }
    return known_[feature];
}

bool KernelFacts::has(Feature feature) const {
    const Answer known = answer(feature);
    return known == Answer::Unknown ? evidence_for(feature).assumed : known == Answer::Yes;
}

const KernelFacts& running_kernel() {
    static const KernelFacts facts({kernel_btf_has_name, kallsyms_has, [] {
                                        return try_read_file("/boot/config-" + kernel_release());
                                    }});
    return facts;
}

bool preempts_kernel_code() {
    if (const auto modes = try_read_file("/sys/kernel/debug/sched/preempt"))
        return modes->find("(none)") == std::string::npos &&
               modes->find("(voluntary)") == std::string::npos;
    return try_read_file("/proc/version").value_or("PREEMPT").find("PREEMPT") != std::string::npos;
}

bool uses_private_stacks() {
    return running_kernel().has(Feature::PrivateStacks) &&
           try_read_file("/proc/sys/net/core/bpf_jit_enable") != "0\n";
}

} // namespace probec
