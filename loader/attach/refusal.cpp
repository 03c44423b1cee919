#include "loader/attach/refusal.h"
#include "loader/environment.h"
#include <fmt/format.h>

namespace probec {
namespace {

constexpr int not_supported = 524; // the kernel's own ENOTSUPP

Reason refusal_of_address(int error, const Site& site) {
    const bool in_kernel = site.target->kind != Target::Kind::Program;
    if (site.needs_breakpoint && error == ENOSPC)
        return Reason::BreakpointsTaken;
    if (error == EILSEQ)
        return Reason::NoInstructionBoundary;
    if (error == not_supported || error == EOPNOTSUPP || error == ENOEXEC)
        return Reason::UnsupportedInstruction;
    if (error == EINVAL && in_kernel)
        return Reason::KprobeRefused;
    if (error == EINVAL || error == ERANGE || error == EBUSY || error == EADDRNOTAVAIL ||
        (error == ENOENT && in_kernel))
        return {Reason::AddressRefused, errno_text(error)};
    fail(fmt::format("cannot attach to {}+{}: {}", site.symbol, site.offset, errno_text(error)),
         hint_for_refusal(error, current_permissions()));
}

} // namespace

Reason refusal_for(int error, const Plan& plan, const PlannedSite& planned) {
    const Trigger& trigger = planned.site.trigger;
    if (trigger.has_address())
        return refusal_of_address(error, planned.site);
    if (plan.event_name(planned) != plan.probes[planned.probe].probe.name && !is_shortage(error))
        return {Reason::TracepointRefused, errno_text(error)};
    if ((trigger.kind == Trigger::Kind::Fentry || trigger.kind == Trigger::Kind::Fexit) &&
        error == not_supported)
        fail(fmt::format("cannot attach to {}: this kernel has no trampolines for fentry and fexit",
                         trigger.name),
             "use a spec or a kprobe section; they need CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS, "
             "which arm64 has from Linux 6.4");
    std::string hint = hint_for_refusal(error, current_permissions());
    if (error == EACCES && trigger.is_tracepoint())
        hint = "the handler reads past the tracepoint's last field";
    else if (trigger.kind == Trigger::Kind::PerfEvent)
        hint = "choose an event that this machine has, such as cpu-clock, or a lower rate";
    else if (error == E2BIG)
        hint = "the kernel allows 64 programs on one event";
    else if (hint.empty() && (error == EINVAL || error == EBUSY) && !trigger.is_tracepoint())
        hint = fmt::format(
            "it may have no ftrace site; 'probec explain {}' says how a spec reaches it",
            trigger.name);
    else if (hint.empty())
        hint = "check the name with 'probec list'; a spec also reaches functions that were inlined";
    Diagnostic refusal =
        diagnose(fmt::format("cannot attach to {}: {}", trigger.name, errno_text(error)), hint);
    if (const std::string& handler = plan.probes[planned.probe].handler;
        !handler.empty() && !is_shortage(error))
        refusal.notes.push_back("or leave it out with --skip " + handler);
    throw Error(refusal);
}

} // namespace probec
