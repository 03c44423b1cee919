#include "kernel/features.h"

#include "base/file.h"
#include "kernel/btf.h"
#include "kernel/running.h"

namespace probec {

// A tracepoint that leaves preemption on is guarded by fast SRCU, whose counters these are.
bool raw_tracepoints_can_be_preempted() {
    return kernel_btf_has_name("srcu_ctr").value_or(true);
}

bool syscall_tracepoints_can_be_preempted() {
    return kernel_btf_has_name("trace_call_bpf_faultable").value_or(false);
}

bool has_private_stacks() {
    return kernel_btf_has_name("priv_stack_mode").value_or(true) &&
           try_read_file("/proc/sys/net/core/bpf_jit_enable") != "0\n";
}

// Eight bits that count calls of local_interrupt_disable were put in below it.
unsigned hardirq_shift() {
    constexpr std::string_view marker = "_local_interrupt_enable";
    bool has_moved = kernel_btf_has_name(marker).value_or(false);
    if (!has_kernel_btf())
        for_each_kernel_symbol([&](const KernelSymbol& symbol) {
            has_moved = symbol.name == marker;
            return !has_moved;
        });
    return has_moved ? 24 : 16;
}

bool counts_softirqs_in_tasks() {
    return kernel_btf_has_name("softirq_disable_cnt").value_or(false);
}

} // namespace probec
