#include "loader/attach/attach_plan.h"
#include "loader/attach/trampoline.h"
#include <algorithm>
#include <numeric>

namespace probec {
namespace {

bool needs_only_arguments(const Expr& tree, const Arch& arch) {
    if (tree->op == Op::Register)
        return tree->value == arch.stack_pointer ||
               std::ranges::count(arch.argument_registers, tree->value) != 0;
    return std::ranges::all_of(tree->operands,
                               [&](const Expr& one) { return needs_only_arguments(one, arch); });
}

// kprobe-multi's pt_regs differs from a kprobe's: the program counter is past the ftrace call, and
// from Linux 6.14 only the argument registers are saved. It also stops a module from unloading. So
// it is only for function entries in vmlinux that need just the arguments and stack pointer.
bool suits_kprobe_multi(const Site& site, bool uses_context) {
    const Arch& arch = *site.target->arch;
    const std::vector<Expr> trees = trees_of(site);
    return site.trigger.is_address() && site.target->kind == Target::Kind::Kernel &&
           arch.kernel.has_ftrace_call_at_entry && site.offset == 0 && !site.inlined &&
           !site.needs_breakpoint && kept_words(site).empty() &&
           (site.at_return || !uses_context) && std::ranges::all_of(trees, [&](const Expr& tree) {
               return needs_only_arguments(tree, arch);
           });
}

const Mechanism& best_mechanism(const Site& site, bool uses_context, const AttachPolicy& policy) {
    if (policy.choice != MechanismChoice::Kprobe && !policy.records_stacks &&
        suits_kprobe_multi(site, uses_context) && policy.kernel_has(Feature::KprobeMulti))
        return mechanism::kprobe_multi;
    if (site.trigger.kind == Trigger::Kind::KprobeMulti &&
        site.target->arch->kernel.has_ftrace_call_at_entry &&
        policy.kernel_has(Feature::KprobeMulti))
        return mechanism::kprobe_multi;
    if (!policy.is_profiled && site.trigger.is_tracepoint() &&
        site.trigger.name.starts_with("syscalls:") &&
        policy.kernel_has(Feature::PreemptibleSyscallTracepoints))
        return mechanism::syscall_dispatch;
    return plain_mechanism(site);
}

// Each trampoline takes a program and a link of its own, so many sites attach sooner otherwise.
// fexit does not see the return of a call that began earlier, but such a call has no duration.
bool trampoline_loses_nothing(const Plan& plan, const Site& site, const AttachPolicy& policy) {
    constexpr size_t most_sites = 32;
    return !policy.is_preemptible && plan.sites.size() <= most_sites && !plan.gains_sites &&
           (!site.at_return ||
            std::ranges::any_of(site.saved, [](const Expr& one) { return uses(one, Op::Time); }));
}

// A trampoline, or why there is none.
std::variant<Trampoline, const char*> choose_trampoline(const Plan& plan, size_t site_index,
                                                        const AttachPolicy& policy) {
    const Site& site = plan.sites[site_index].site;
    if (policy.choice != MechanismChoice::Trampoline &&
        (policy.choice != MechanismChoice::Auto || !trampoline_loses_nothing(plan, site, policy)))
        return "it was not chosen";
    if (policy.records_stacks || policy.is_profiled)
        return "stacks and --stat need a kprobe";
    if (const char* obstacle = trampoline_obstacle(plan, site_index))
        return obstacle;
    if (!policy.kernel_has(Feature::TrampolineCookies))
        return "this kernel has no BTF, or no cookies for trampolines";
    if (auto found = trampoline_for(site, policy.kernel_types().get()))
        return std::move(*found);
    return "BTF lacks its function, or it reads more than the parameters and the result";
}

std::vector<AttachPoint> trampoline_points(const Site& site, size_t site_index,
                                           const Trampoline& trampoline) {
    std::vector<AttachPoint> points;
    if (site.at_return)
        points.push_back({.mechanism = &mechanism::fexit,
                          .site_index = site_index,
                          .site = &site,
                          .address = site.attach_at,
                          .trampoline = trampoline.exit});
    points.push_back({.mechanism = &mechanism::fentry,
                      .site_index = site_index,
                      .site = &site,
                      .address = site.attach_at,
                      .on_entry = site.at_return,
                      .trampoline = trampoline.entry});
    return points;
}

// The site's jump_at would show in ctx and in stacks, and could pass another site on its way.
RelativeAddress address_for(const Plan& plan, const Site& site, bool uses_context,
                            const AttachPolicy& policy) {
    const auto is_near = [&](const PlannedSite& other) {
        constexpr u64 reach = 64;
        return &other.site != &site && other.site.symbol == site.symbol &&
               (other.site.offset - site.offset + reach <= 2 * reach || other.site.at_return ||
                !other.keepers.empty());
    };
    return site.jump_at && !uses_context && !policy.records_stacks &&
                   policy.choice != MechanismChoice::Kprobe &&
                   std::ranges::none_of(plan.sites, is_near)
               ? *site.jump_at
               : site.attach_at;
}

} // namespace

const char* why_not_chosen(const Plan& plan, size_t site_index, const AttachPolicy& policy) {
    const Mechanism* used = plan_attachment(plan, site_index, policy).back().mechanism;
    if (policy.choice == MechanismChoice::Trampoline && used != &mechanism::fentry)
        return std::get<const char*>(choose_trampoline(plan, site_index, policy));
    if (policy.choice == MechanismChoice::KprobeMulti && used != &mechanism::kprobe_multi)
        return policy.kernel_has(Feature::KprobeMulti)
                   ? "it needs more than the argument registers at an entry in x86-64's vmlinux"
                   : "this kernel lacks CONFIG_FPROBE";
    return nullptr;
}

// BEGIN, END and interval handlers are raw_tp programs, which BPF_PROG_TEST_RUN runs without ctx.
const Mechanism mechanism::test_run{"test run", BPF_PROG_TYPE_RAW_TRACEPOINT};
const Mechanism mechanism::tail_call{"tail call", BPF_PROG_TYPE_TRACEPOINT};

const Mechanism& plain_mechanism(const Trigger& trigger, bool in_program) {
    using enum Trigger::Kind;
    switch (trigger.kind) {
    case Address: return in_program ? mechanism::uprobe : mechanism::kprobe;
    case Tracepoint: return mechanism::tracepoint;
    case Kprobe: return mechanism::kprobe;
    case Kretprobe: return mechanism::kretprobe;
    case RawTracepoint: return mechanism::raw_tracepoint;
    case TypedTracepoint: return mechanism::tp_btf;
    case Fentry: return mechanism::fentry;
    case Fexit: return mechanism::fexit;
    case PerfEvent: return mechanism::sampling;
    case KprobeMulti: return mechanism::kprobe;
    case KretprobeMulti: return mechanism::kretprobe;
    case Uprobe:
    case Usdt: return mechanism::uprobe;
    case Uretprobe: return mechanism::uretprobe;
    case TailCall: return mechanism::tail_call;
    default: return mechanism::test_run;
    }
}

const Mechanism& plain_mechanism(const Site& site) {
    if (site.needs_breakpoint)
        return mechanism::breakpoint;
    if (site.awaits_module)
        return mechanism::early_kprobe;
    return plain_mechanism(site.trigger, site.target->kind == Target::Kind::Program);
}

std::vector<AttachPoint> plan_attachment(const Plan& plan, size_t site_index,
                                         const AttachPolicy& policy) {
    const PlannedSite& planned = plan.sites[site_index];
    const Site& site = planned.site;
    if (!planned.variant)
        return {};
    if (const auto chosen = choose_trampoline(plan, site_index, policy);
        std::holds_alternative<Trampoline>(chosen))
        return trampoline_points(site, site_index, std::get<Trampoline>(chosen));
    const bool in_program = site.target->kind == Target::Kind::Program;
    const bool uses_context = plan.probes[planned.probe].signature.uses_context;
    const u32 flags = in_program ? u32{PROBEC_COOKIE_IN_PROGRAM} : 0;
    std::vector<AttachPoint> points;
    if (site.at_return)
        for (const Exit& exit : site.exits.empty()
                                    ? std::vector{Exit{site.attach_at, PROBEC_EXIT_RETURN_PROBE}}
                                    : site.exits)
            points.push_back({.mechanism = exit.kind != PROBEC_EXIT_RETURN_PROBE
                                               ? &plain_mechanism(site)
                                           : in_program         ? &mechanism::uretprobe
                                           : site.awaits_module ? &mechanism::early_kretprobe
                                                                : &mechanism::kretprobe,
                              .site_index = site_index,
                              .site = &site,
                              .address = exit.attach_at,
                              .cookie_flags = flags | static_cast<u32>(exit.kind) |
                                              u32{static_cast<u16>(exit.stack_offset)}
                                                  << PROBEC_COOKIE_STACK_SHIFT |
                                              (exit.is_own ? u32{PROBEC_COOKIE_OWN_EXIT} : 0)});
    // The entry is attached last, so that no call is counted before its return is probed, and so
    // that it runs first where an exit has the same address.
    points.push_back({&best_mechanism(site, uses_context, policy), site_index, &site,
                      address_for(plan, site, uses_context, policy), site.at_return, uses_context,
                      flags});
    for (size_t i = 0; i < planned.keepers.size(); i++)
        points.push_back(
            {.mechanism = site.needs_breakpoint ? &mechanism::kprobe : &plain_mechanism(site),
             .site_index = site_index,
             .site = &site,
             .address = planned.keepers[i].attach_at,
             .cookie_flags = flags,
             .keeper = i});
    return points;
}

std::vector<AttachPoint> attach_points(const Plan& plan, size_t first_site,
                                       const AttachPolicy& policy) {
    // Of the probes at one address, the last that is attached runs first. PROBEs print, so they
    // should run in the order of their lines.
    std::vector<size_t> order(plan.sites.size() - first_site);
    std::iota(order.begin(), order.end(), first_site);
    std::ranges::stable_sort(order, {}, [&](size_t index) {
        const PlannedSite& planned = plan.sites[index];
        return plan.probes[planned.probe].spec.is_probe ? std::pair(~planned.site.view, ~index)
                                                        : std::pair<u64, size_t>();
    });
    std::vector<AttachPoint> points;
    for (const size_t site : order)
        std::ranges::move(plan_attachment(plan, site, policy), std::back_inserter(points));
    // Likewise, an inlined or a direct call ends before the caller goes on, and a word is kept
    // before it is read.
    std::ranges::stable_sort(points, {}, [&](const AttachPoint& point) {
        const bool ends_call = point.site->at_return &&
                               (point.site->inlined || point.site->is_at_call) && !point.on_entry;
        // Calls end in the opposite order to that in which they begin.
        const bool is_reversed =
            ends_call && !plan.probes[plan.sites[point.site_index].probe].spec.is_probe;
        return std::tuple(point.keeper.has_value(), ends_call, is_reversed ? ~point.site_index : 0);
    });
    return points;
}

} // namespace probec
