#include "prologue/plan.h"

#include "common/base/text.h"
#include "prologue/prologue.h"
#include <set>

namespace probec {

void Plan::add_probe(PlannedProbe planned) {
    std::vector<Site> own = std::exchange(planned.probe.sites, {});
    probes.push_back(std::move(planned));
    add_sites(probes.size() - 1, std::move(own));
}

void Plan::skip(const std::map<size_t, Reason>& reasons) {
    for (const auto& [index, reason] : reasons)
        sites[index].site.skipped = reason;
}

std::vector<const BpfObject*> Plan::objects() const {
    std::vector<const BpfObject*> all;
    for (const PlannedProbe& probe : probes)
        if (probe.object != nullptr && std::ranges::count(all, probe.object) == 0)
            all.push_back(probe.object);
    return all;
}

const std::string& Plan::event_name(const PlannedSite& planned) const {
    const std::string& name = probes[planned.probe].probe.name;
    return planned.site.trigger.is_tracepoint() && is_glob(name) ? planned.site.trigger.name : name;
}

Code Plan::code_for(const PlannedSite& planned, bool on_entry,
                    const TrampolineContext* trampoline) const {
    const PlannedProbe& owner = probes[planned.probe];
    return on_entry ? entry_prologue(planned.site, owner.filter, owner.sink, trampoline)
                    : prologue(planned.site, owner.handler.empty() ? nullptr : &owner.signature,
                               owner.filter, owner.sink, event_name(planned), trampoline);
}

Reason Plan::breakpoint_refusal(const PlannedProbe& owner, const Arch& arch) const {
    if (owner.signature.uses_context)
        return Reason::BreakpointLacksContext;
    const auto taken = std::ranges::count_if(sites, [](const PlannedSite& planned) {
        return planned.site.needs_breakpoint && planned.variant;
    });
    return taken < arch.kernel.hardware_breakpoints ? Reason::None : Reason::BreakpointsTaken;
}

void Plan::add_sites(size_t probe, std::vector<Site> added) {
    const PlannedProbe& owner = probes[probe];
    std::set<std::pair<const Target*, u64>> kept;
    for (Site& site : added) {
        if (const auto& builds = owner.signature.build_ids;
            builds && site.trigger.is_attached() && !builds->contains(site.target->build_id))
            site.skipped = Reason::OtherBuild;
        if (site.needs_breakpoint && !site.skipped)
            site.skipped = breakpoint_refusal(owner, *site.target->arch);
        PayloadLayout layout = payload_layout(site);
        PlannedSite& planned =
            sites.emplace_back(PlannedSite{probe, std::move(site), std::move(layout)});
        if (planned.site.skipped)
            continue;
        for (const Expr& word : kept_words(planned.site))
            if ((word->value & PROBEC_READ_ONCE) != 0 ||
                kept.emplace(planned.site.target.get(), word->value).second)
                for (const Keeper& keeper : word->keepers)
                    planned.keepers.push_back(
                        {keeper.attach_at,
                         keeper_program(*word, keeper, *planned.site.target->arch),
                         word->keepers.size() == 1});
        Variant variant{probe, code_for(planned, false)};
        // The key includes the target: identical code is relocated differently in each module.
        std::string key = std::to_string(probe) + (planned.site.needs_breakpoint ? '!' : ' ') +
                          planned.site.target->name + ' ' + fingerprint(variant.code);
        if (planned.site.at_return)
            key += fingerprint(variant.entry.emplace(code_for(planned, true)));
        const auto [known, is_new] = by_fingerprint_.try_emplace(std::move(key), variants.size());
        if (is_new)
            variants.push_back(std::move(variant));
        planned.variant = known->second;
    }
}

} // namespace probec
