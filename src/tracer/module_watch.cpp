#include "tracer/module_watch.h"

#include "base/report.h"
#include "base/text.h"
#include "kernel/running.h"
#include "tracer/site_report.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

namespace probec {
namespace {

// A module that is loaded again may well get its old address, but not its old inode.
std::map<std::string, u64> loaded_now() {
    std::map<std::string, u64> modules;
    for (const std::string& name : loaded_modules())
        if (struct stat status{};
            module_is_loaded(name) && stat(("/sys/module/" + name).c_str(), &status) == 0)
            modules[name] = status.st_ino;
    return modules;
}

void arm_module(const std::string& module, const Script& script, Resolver& resolver, Plan& plan,
                Loader& loader) {
    const size_t first = plan.sites.size();
    for (size_t i = 0; i < plan.probes.size(); i++)
        if (const Probe& probe = plan.probes[i].probe; probe.watches_modules)
            plan.add_sites(i, resolver.resolve_in_module(script.sections[i].spec, probe, module));
    loader.arm(plan);
    report_sites(plan, first, false);
    const auto armed =
        std::count_if(plan.sites.begin() + static_cast<ptrdiff_t>(first), plan.sites.end(),
                      [](const PlannedSite& one) { return one.site.skipped.empty(); });
    if (armed != 0)
        inform(fmt::format("armed {} in module {}; calls before now were not seen",
                           counted(static_cast<u64>(armed), "site"), module));
}

} // namespace

ModuleWatch::ModuleWatch() : loaded_(loaded_now()) {}

void ModuleWatch::update(const Script& script, Resolver& resolver, Plan& plan, Loader& loader) {
    const auto before = std::exchange(loaded_, loaded_now());
    for (const auto& [module, load] : before)
        if (!loaded_.contains(module) || loaded_.at(module) != load)
            if (loader.disarm_module(module))
                inform(fmt::format("module {} was unloaded; its probes wait for it to return",
                                   module));
    for (const auto& [module, load] : loaded_) {
        try {
            if (!before.contains(module) || before.at(module) != load)
                arm_module(module, script, resolver, plan, loader);
        } catch (const Error& error) {
            warn(fmt::format("module {} is not probed: {}", module, error.what()),
                 "run probec again while it is loaded to see why");
        }
    }
}

} // namespace probec
