#pragma once

#include "common/model/filter.h"
#include "common/model/payload.h"
#include "common/model/probe.h"
#include "common/model/signature.h"
#include "common/model/trampoline.h"
#include "prologue/assembler.h"

#include "probes/spec/spec.h"
#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

namespace probec {

struct BpfObject;

struct Variant {
    size_t probe = 0;
    Code code;
    std::optional<Code> entry; // for a return site
};

struct PlannedKeeper {
    RelativeAddress attach_at;
    Code code;
    bool is_alone = true; // of its word
};

struct PlannedSite {
    size_t probe = 0;
    Site site;
    PayloadLayout layout;
    std::optional<size_t> variant;      // none for a site that is skipped
    std::vector<PlannedKeeper> keepers; // those that no earlier site of the probe has
};

struct PlannedProbe {
    Probe probe; // its sites are moved to Plan::sites
    Spec spec;
    Filter filter;
    Sink sink;
    std::string handler; // empty: record every hit
    Signature signature;
    const BpfObject* object = nullptr; // that has the handler
};

// Everything to be loaded. A site's index is its attach cookie, so sites are never removed.
class Plan {
public:
    void add_probe(PlannedProbe planned);
    void add_sites(size_t probe, std::vector<Site> added);

    // Marks sites as skipped, by their indexes.
    void skip(const std::map<size_t, Reason>& reasons);
    [[nodiscard]] bool watches_modules() const {
        return std::ranges::any_of(
            probes, [](const PlannedProbe& one) { return one.probe.watches_modules; });
    }
    // The distinct objects that have the handlers, in order.
    [[nodiscard]] std::vector<const BpfObject*> objects() const;
    template <typename Kind>
    [[nodiscard]] bool has_sink() const {
        return std::ranges::any_of(
            probes, [](const PlannedProbe& one) { return std::holds_alternative<Kind>(one.sink); });
    }
    // The probe's name, or the tracepoint's own name if the spec is a glob of tracepoints.
    [[nodiscard]] const std::string& event_name(const PlannedSite& planned) const;

    // The main function of a site's program, or of the one for its function's entry.
    [[nodiscard]] Code code_for(const PlannedSite& planned, bool on_entry,
                                const TrampolineContext* trampoline = nullptr) const;

    std::vector<PlannedProbe> probes;
    std::deque<PlannedSite> sites;
    std::vector<Variant> variants;
    bool gains_sites = false; // during the run, other than in modules that are loaded then

private:
    [[nodiscard]] Reason breakpoint_refusal(const PlannedProbe& owner, const Arch& arch) const;

    std::unordered_map<std::string, size_t> by_fingerprint_;
};

} // namespace probec
