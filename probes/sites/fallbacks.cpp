#include "probes/sites/fallbacks.h"

#include "common/base/text.h"
#include "probes/code/direct_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

constexpr size_t most_calls = 2000;

void grant_breakpoints(std::vector<Site>& sites) {
    const auto wanted = std::ranges::count(sites, true, &Site::needs_breakpoint);
    for (Site& site : sites)
        if (site.needs_breakpoint && wanted <= site.target->arch->kernel.hardware_breakpoints)
            site.skipped = {};
}

} // namespace

void use_fallbacks(Probe& probe, const std::vector<RefusedEntry>& entries) {
    grant_breakpoints(probe.sites);
    for (const RefusedEntry& refused : entries | std::views::reverse) {
        const Site entry = probe.sites[refused.site];
        std::vector<Site> calls =
            entry.skipped ? sites_at_calls(entry, *refused.image, refused.address, most_calls)
                          : std::vector<Site>{};
        if (std::ranges::all_of(calls, [](const Site& call) { return bool(call.skipped); }))
            continue;
        probe.warnings.push_back(
            diagnose(fmt::format("{}: {}, so it is probed at its {}", probe.name,
                                 entry.skipped.text(), counted(calls.size(), "direct call")),
                     fmt::format("calls through a pointer, and from outside {}, are not seen",
                                 refused.image->title())));
        probe.sites.erase(probe.sites.begin() + static_cast<ptrdiff_t>(refused.site));
        std::ranges::move(calls, std::back_inserter(probe.sites));
    }
}

} // namespace probec
