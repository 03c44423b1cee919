#include "prologue/plan.h"

#include "base/text.h"
#include "prologue/prologue.h"

namespace probec {

void Plan::add_probe(PlannedProbe planned) {
    std::vector<Site> own = std::exchange(planned.probe.sites, {});
    probes.push_back(std::move(planned));
    add_sites(probes.size() - 1, std::move(own));
}

const std::string& Plan::event_name(const PlannedSite& planned) const {
    const std::string& name = probes[planned.probe].probe.name;
    return planned.site.hook.kind == Hook::Kind::Tracepoint && is_glob(name)
               ? planned.site.hook.name
               : name;
}

void Plan::add_sites(size_t probe, std::vector<Site> added) {
    const PlannedProbe& owner = probes[probe];
    for (Site& site : added) {
        PayloadLayout layout = payload_layout(site);
        PlannedSite& planned =
            sites.emplace_back(PlannedSite{probe, std::move(site), std::move(layout)});
        if (!planned.site.skipped.empty())
            continue;
        Variant variant{probe,
                        prologue(planned.site, owner.handler.empty() ? nullptr : &owner.signature,
                                 owner.treatment, event_name(planned))};
        // A module's addresses are its own, even where the code reads the same.
        std::string key = std::to_string(probe) + ' ' + planned.site.target->name + ' ' +
                          fingerprint(variant.code);
        if (planned.site.at_return)
            key +=
                fingerprint(variant.entry.emplace(entry_prologue(planned.site, owner.treatment)));
        const auto [known, is_new] = by_fingerprint_.try_emplace(std::move(key), variants.size());
        if (is_new)
            variants.push_back(std::move(variant));
        planned.variant = known->second;
    }
}

} // namespace probec
