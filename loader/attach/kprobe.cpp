// kprobes and kretprobes, made with the kprobe PMU: closing the BPF link, or exiting, removes them.
#include "common/kernel/running.h"
#include "loader/attach/links.h"
#include "loader/environment.h"

namespace probec {
namespace {

Attachment attach_kprobe(const AttachRequest& request) {
    static const u32 pmu = pmu_type("kprobe").value_or(PERF_TYPE_MAX);
    const AttachPoint& point = request.points[0];
    const Target& target = *point.site->target;
    const auto& [base, offset] = point.address;
    perf_event_attr event{.type = pmu, .config = point.mechanism == &mechanism::kretprobe};
    event.config2 = offset;
    // Prefer an address to a symbol: names can be ambiguous, and cost the kernel a kallsyms search.
    std::string symbol;
    if (const Trigger& trigger = point.site->trigger; !trigger.has_address()) {
        symbol = trigger.name;
        event.config2 = trigger.number;
    } else if (const auto address = request.addresses.find(target, point.address)) {
        event.config2 = *address;
    } else if (base.empty()) {
        symbol = "_stext";
        event.config2 = offset - target.text_address - target.arch->kernel.head_bytes;
    } else if (!base.starts_with('.')) {
        symbol = (target.name.empty() ? "" : target.name + ':') + base;
    } else if (!module_is_loaded(target.name)) {
        return {{}, ENOENT};
    } else {
        request.addresses.require(target, point.address);
    }
    event.config1 = symbol.empty() ? 0 : reinterpret_cast<u64>(symbol.c_str());
    return link_perf_event(event, request.program, point.cookie());
}

} // namespace

const Mechanism mechanism::kprobe{"kprobe", BPF_PROG_TYPE_KPROBE, {}, attach_kprobe, "kprobe"};
const Mechanism mechanism::kretprobe{
    "kretprobe", BPF_PROG_TYPE_KPROBE, {}, attach_kprobe, "kprobe"};

} // namespace probec
