#include "commands/planning/site_report.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/running.h"
#include "output/decode.h"

#include <fmt/core.h>

#include <ranges>

namespace probec {
namespace {

struct SiteCounts {
    size_t sites = 0;
    size_t unsure = 0;
    size_t without_breakpoint = 0;
    std::vector<std::string> skipped;
    std::vector<std::string> unseen_exits;
};

std::vector<SiteCounts> count_sites(const Plan& plan, size_t first) {
    std::vector<SiteCounts> counts(plan.probes.size());
    for (size_t i = first; i < plan.sites.size(); i++) {
        const Site& site = plan.sites[i].site;
        SiteCounts& own = counts[plan.sites[i].probe];
        own.sites++;
        if (site.skipped)
            own.skipped.push_back(site_name(site) + ": " + site.skipped.text());
        else if (site.unseen_exit)
            own.unseen_exits.push_back(site_name(site) + ": " + site.unseen_exit.text());
        own.without_breakpoint += site.needs_breakpoint && site.skipped;
        own.unsure += site.doubt && !site.skipped;
    }
    return counts;
}

void add_reasons(Diagnostic& diagnostic, std::vector<std::string> reasons, bool all) {
    constexpr size_t usually_shown = 3;
    if (!all && reasons.size() > usually_shown + 1) {
        const size_t rest = reasons.size() - usually_shown;
        reasons.resize(usually_shown);
        reasons.push_back(fmt::format("-v lists the other {}", rest));
    }
    diagnostic.notes = std::move(reasons);
}

} // namespace

void report_sites(const Plan& plan, size_t first, bool verbose) {
    const std::vector<SiteCounts> counts = count_sites(plan, first);
    for (size_t probe = 0; probe < counts.size(); probe++) {
        const SiteCounts& own = counts[probe];
        const std::string& name = plan.probes[probe].probe.name;
        if (!own.skipped.empty()) {
            Diagnostic skipped = diagnose(fmt::format(
                "{}: skipped {} of {}", name, own.skipped.size(), counted(own.sites, "site")));
            add_reasons(skipped, own.skipped, verbose);
            if (own.without_breakpoint != 0)
                skipped.notes.push_back(fmt::format("{} of them could be probed {} at a time, by "
                                                    "hardware breakpoints; name one by its address",
                                                    own.without_breakpoint,
                                                    host_arch().kernel.hardware_breakpoints));
            warn(skipped);
        }
        if (!own.unseen_exits.empty()) {
            Diagnostic unseen =
                diagnose(fmt::format("{}: some returns are not seen at {} of {}", name,
                                     own.unseen_exits.size(), counted(own.sites, "site")));
            add_reasons(unseen, own.unseen_exits, verbose);
            warn(unseen);
        }
        if (own.unsure != 0)
            warn(fmt::format("{}: {} of {} may fire a wrong number of times or at a wrong moment; "
                             "their events are marked unsure",
                             name, own.unsure, counted(own.sites, "site")));
    }
}

void report_live_patches(const Plan& plan, size_t first) {
    for (const LivePatched& patched : live_patched_functions()) {
        std::set<size_t> probes;
        for (const PlannedSite& planned : plan.sites | std::views::drop(first)) {
            const Site& site = planned.site;
            const std::string object =
                site.target->kind == Target::Kind::Kernel ? "vmlinux" : site.target->name;
            if (!site.skipped && object == patched.object &&
                site.symbol.substr(0, site.symbol.find(".cold")) == patched.symbol)
                probes.insert(planned.probe);
        }
        for (const size_t probe : probes)
            warn(fmt::format("{}: the live patch {} has replaced {}, whose old code no longer runs",
                             plan.probes[probe].probe.name, patched.patch, patched.symbol),
                 fmt::format("probe the new code, with -m {}", patched.patch));
    }
}

void report_mechanisms(const Plan& plan, const AttachPolicy& policy) {
    std::vector<std::string> reasons;
    for (size_t i = 0; i < plan.sites.size(); i++)
        if (const Site& site = plan.sites[i].site; !site.skipped && site.trigger.is_address() &&
                                                   site.target->kind != Target::Kind::Program)
            if (const char* reason = why_not_chosen(plan, i, policy))
                reasons.push_back(site_name(site) + ": " + reason);
    Diagnostic others =
        diagnose(fmt::format("--mechanism does not apply to {}", counted(reasons.size(), "site")));
    add_reasons(others, reasons, false);
    if (!reasons.empty())
        warn(others);
}

void require_live_sites(const Plan& plan) {
    const std::vector<SiteCounts> counts = count_sites(plan, 0);
    if (!plan.probes.empty() && plan.sites.empty())
        fail("none of the optional points exists", "'probec list' shows what does");
    for (size_t probe = 0; probe < counts.size(); probe++) {
        if (counts[probe].skipped.size() != counts[probe].sites || counts[probe].sites == 0)
            continue;
        Diagnostic error =
            diagnose(fmt::format("{}: no site can be probed", plan.probes[probe].probe.name));
        add_reasons(error, counts[probe].skipped, false);
        error.notes.emplace_back("probe a caller, or another line");
        throw Error(error);
    }
}

} // namespace probec
