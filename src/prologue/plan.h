#pragma once

#include "model/payload.h"
#include "model/probe.h"
#include "model/signature.h"
#include "model/treatment.h"
#include "prologue/assembler.h"

#include <deque>
#include <unordered_map>

namespace probec {

struct Variant {
    size_t probe = 0;
    Code code;
    std::optional<Code> entry; // for a return site
};

struct PlannedSite {
    size_t probe = 0;
    Site site;
    PayloadLayout layout;
    std::optional<size_t> variant; // none for a site that is skipped
};

struct PlannedProbe {
    Probe probe; // without its sites, which the plan has
    std::string spec;
    std::string handler; // empty: record every hit
    Signature signature;
    Treatment treatment;
};

// All that is to be loaded. A site's index is its attach cookie, so sites are only ever added.
class Plan {
public:
    void add_probe(PlannedProbe planned);
    void add_sites(size_t probe, std::vector<Site> added);

    // A glob of tracepoints gives each its own.
    [[nodiscard]] const std::string& event_name(const PlannedSite& planned) const;

    std::vector<PlannedProbe> probes;
    std::deque<PlannedSite> sites;
    std::vector<Variant> variants;

private:
    std::unordered_map<std::string, size_t> by_fingerprint_;
};

} // namespace probec
