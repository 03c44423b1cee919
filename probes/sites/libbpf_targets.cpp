#include "probes/sites/libbpf_targets.h"

#include "common/base/text.h"
#include "common/kernel/running.h"
#include "probes/sites/catalog.h"
#include "probes/sites/describe.h"
#include "probes/sites/no_sites.h"

#include <fmt/core.h>

namespace probec {
namespace {

using TriggerKind = Trigger::Kind;

const char* example_for(TriggerKind kind) {
    switch (kind) {
    case TriggerKind::Uprobe:
    case TriggerKind::Uretprobe: return "libc:malloc";
    case TriggerKind::Usdt: return "PATH:PROVIDER:NAME";
    case TriggerKind::PerfEvent: return "cpu-clock:99";
    case TriggerKind::Tracepoint: return "sched:sched_switch";
    case TriggerKind::RawTracepoint:
    case TriggerKind::TypedTracepoint: return "sched_switch";
    default: return "vfs_read";
    }
}

[[noreturn]] void lacks_target(const Spec& spec, std::string message) {
    throw MissingPoint(diagnose_at(
        spec.point.span, std::move(message),
        fmt::format("a target for it is written like {}", example_for(spec.trigger.kind))));
}

// BTF would not do: it also has functions of which the compiler left only a .part.
bool has_function_symbol(const std::string& name, Catalog& catalog) {
    bool exists = std::ranges::any_of(catalog.kernel().symbols().named(name), &Symbol::is_function);
    if (!exists && catalog.is_for_running_kernel())
        for_each_kernel_symbol([&](const KernelSymbol& symbol) {
            exists = symbol.name == name;
            return !exists;
        });
    return exists;
}

// The section's handler reads the registers itself, so the sites have no arguments to fetch. A
// USDT probe's are located all the same, for bpf_usdt_arg().
std::vector<Site> sites_at_addresses(const Spec& spec, Spec search, Catalog& catalog) {
    search.trigger = {};
    search.point.span = search.target_span = spec.point.span;
    search.inlines = search.uses_breakpoints = false;
    search.is_plain = true;
    if (!search.point.usdt.empty())
        search.arguments = {{.root = ArgumentSpec::Root::Parameters}};
    Describer describer(search, limits::default_string_bytes, catalog.names());
    std::vector<Site> sites;
    const CatalogReport report =
        catalog.search(search, [&](Image& image, const Candidate& candidate) {
            if (sites.size() >= limits::sites)
                fail_at(spec.point.span, fmt::format("this has more than {} sites", limits::sites),
                        "narrow the glob");
            std::ranges::move(describer.describe(image, candidate), std::back_inserter(sites));
        });
    if (sites.empty())
        fail_for_point(catalog, search, report);
    for (Site& site : sites) {
        site.trigger = spec.trigger;
        for (Argument& argument : site.arguments)
            argument.hidden = true;
    }
    return sites;
}

// The target is [PATH:]FUNCTION[+OFFSET] or [PATH:]PROVIDER:NAME. Without a path, -x has it.
std::vector<Site> sites_in_program(const Spec& spec, Catalog& catalog) {
    const bool is_usdt = spec.trigger.kind == TriggerKind::Usdt;
    std::string_view name = spec.trigger.name;
    Spec search = spec;
    if (const size_t colon = name.find(':'); std::ranges::count(name, ':') > (is_usdt ? 1 : 0) &&
                                             !name.substr(colon).starts_with("::")) {
        search.program = name.substr(0, colon);
        name.remove_prefix(colon + 1);
    }
    if (search.program == "/proc/self/exe")
        lacks_target(spec, "this section probes its own loader, which probec takes the place of");
    if (search.program.empty() && !catalog.has_program())
        lacks_target(spec, "this section does not say which program to probe");
    search.point = {};
    if (is_usdt) {
        search.point.usdt = name;
    } else {
        const size_t plus = name.rfind('+');
        search.point.offset = plus != npos ? parse_number(name.substr(plus + 1)) : std::nullopt;
        search.point.function = name.substr(0, search.point.offset ? plus : npos);
    }
    return sites_at_addresses(spec, std::move(search), catalog);
}

bool names_kernel_function(TriggerKind kind) {
    return kind == TriggerKind::Kprobe || kind == TriggerKind::Kretprobe ||
           kind == TriggerKind::Fentry || kind == TriggerKind::Fexit;
}

} // namespace

// Without LTO, the functions that such scripts name are mostly called from other files, and the
// search would only delay them.
std::optional<Diagnostic> unseen_inlined_calls(const Spec& spec, Catalog& catalog) {
    const std::string& name = spec.trigger.name;
    const TriggerKind kind = spec.trigger.kind;
    const bool is_multi = kind == TriggerKind::KprobeMulti || kind == TriggerKind::KretprobeMulti;
    const DebugInfo* debug =
        is_multi || names_kernel_function(kind) ? catalog.kernel().dwarf() : nullptr;
    if (debug == nullptr || !debug->refers_across_units() ||
        (!is_multi && catalog.kernel().symbols().named(name).empty()))
        return std::nullopt;
    std::set<std::string> callers;
    catalog.search({.text = spec.text, .module = "vmlinux", .point = {.function = name}},
                   [&](Image& /*image*/, const Candidate& candidate) {
                       if (candidate.has_instance() && candidate.instance != 0)
                           callers.emplace(name_of(candidate.function->die()));
                   });
    if (callers.empty())
        return std::nullopt;
    return diagnose_at(
        spec.point.span,
        fmt::format(
            "this section misses the calls of {} that are inlined in {}{}", name, *callers.begin(),
            callers.size() > 1 ? " and " + counted(callers.size() - 1, "other function") : ""),
        fmt::format("SEC(\"func={}\") sees those too", name));
}

std::vector<Site> libbpf_sites(const Spec& spec, Catalog& catalog) {
    static const auto kernel = std::make_shared<const Target>(Target{.arch = &host_arch()});
    const Trigger& trigger = spec.trigger;
    if (trigger.name.empty() && trigger.is_attached())
        lacks_target(spec, "this section leaves its target to a loader");
    switch (trigger.kind) {
    case TriggerKind::Uprobe:
    case TriggerKind::Uretprobe:
    case TriggerKind::Usdt: return sites_in_program(spec, catalog);
    case TriggerKind::KprobeMulti:
    case TriggerKind::KretprobeMulti:
        return sites_at_addresses(
            spec, {.text = spec.text, .module = "vmlinux", .point = {.function = trigger.name}},
            catalog);
    case TriggerKind::RawTracepoint:
    case TriggerKind::TypedTracepoint:
        if (!has_function_symbol("__traceiter_" + trigger.name, catalog))
            lacks_target(spec, fmt::format("this kernel has no tracepoint '{}'", trigger.name));
        break;
    default: break;
    }
    if (names_kernel_function(trigger.kind) &&
        !has_function_symbol(trigger.name.substr(trigger.name.find(':') + 1), catalog))
        lacks_target(spec, fmt::format("this kernel has no function '{}', unless it is inlined, "
                                       "or in a module that is not loaded",
                                       trigger.name));
    return {{.target = kernel, .symbol = trigger.name, .trigger = trigger}};
}

} // namespace probec
