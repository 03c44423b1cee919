#include "commands/tracing/module_watch.h"

#include "commands/planning/site_report.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/running.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace probec {
namespace {

void arm_module(const std::string& module, Resolver& resolver, Plan& plan, Session& session) {
    const size_t first = plan.sites.size();
    // A module that was loaded while the plan was being resolved is already in it for some probes,
    // and so is one that the kernel has armed.
    std::set<size_t> armed_probes;
    for (const PlannedSite& planned : plan.sites)
        if (const Site& site = planned.site;
            site.target->name == module &&
            (site.awaits_module ? !site.skipped && site.target->build_id == module_build_id(module)
                                : session.loader().is_armed(module)))
            armed_probes.insert(planned.probe);
    for (size_t i = 0; i < plan.probes.size(); i++)
        if (const Probe& probe = plan.probes[i].probe;
            probe.watches_modules && !armed_probes.contains(i))
            plan.add_sites(i, resolver.resolve_in_module(plan.probes[i].spec, probe, module));
    plan.skip(session.arm_from(first));
    report_sites(plan, first, false);
    report_live_patches(plan, first);
    const auto armed =
        std::count_if(plan.sites.begin() + static_cast<ptrdiff_t>(first), plan.sites.end(),
                      [](const PlannedSite& one) { return !one.site.skipped; });
    if (armed != 0)
        inform(fmt::format("armed {} in module {}; calls before now were not seen",
                           counted(static_cast<u64>(armed), "site"), module));
}

} // namespace

ModuleWatch::ModuleWatch() : loaded_(module_loads()) {}

void ModuleWatch::update(Resolver& resolver, Plan& plan, Session& session) {
    const auto before = std::exchange(loaded_, module_loads());
    for (const auto& [module, load] : before)
        if (!loaded_.contains(module) || loaded_.at(module) != load)
            if (session.loader().disarm_module(module))
                inform(fmt::format("module {} was unloaded; {}", module,
                                   plan.watches_modules() ? "its probes wait for it to return"
                                                          : "run probec again when it is back"));
    for (const auto& [module, load] : loaded_) {
        try {
            if (!before.contains(module) || before.at(module) != load)
                arm_module(module, resolver, plan, session);
        } catch (const Error& error) {
            warn(fmt::format("module {} is not probed: {}", module, error.what()),
                 "run probec again while it is loaded to see why");
        }
    }
}

} // namespace probec
