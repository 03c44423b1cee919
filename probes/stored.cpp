#include "probes/stored.h"

#include "common/base/text.h"
#include "common/elf/elf_file.h"
#include "common/kernel/running.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace probec {

std::string stale_part(const Probe& probe) {
    std::set<const Target*> seen;
    for (const Site& site : probe.sites) {
        const Target& target = *site.target;
        const bool is_program = target.kind == Target::Kind::Program;
        if (!seen.insert(&target).second ||
            (!is_program && (target.name.empty() || !module_is_loaded(target.name))))
            continue;
        const std::string now = !is_program            ? module_build_id(target.name)
                                : is_file(target.name) ? ElfFile(target.name).build_id()
                                                       : "";
        if (now.empty() || now != target.build_id)
            return fmt::format("{}{} with build ID {}, and the one here has {}",
                               is_program ? "" : "module ", target.name, target.build_id,
                               now.empty() ? "none" : now);
    }
    return "";
}

std::string describe_kernel(const std::string& release, const std::string& build_id) {
    return fmt::format("{} (build ID {})", release, build_id.empty() ? "missing" : build_id);
}

std::string describe_kernels(const StoredSites& stored) {
    std::vector<std::string> all;
    all.reserve(stored.kernels.size());
    for (const StoredKernel& kernel : stored.kernels)
        all.push_back(describe_kernel(kernel.release, kernel.target.build_id));
    return join(all, " and ");
}

bool loses_sites(const StoredSites& stored, const std::string& section, const Probe& fresh) {
    const auto had_inlined = [&](const std::map<std::string, Probe>& probes) {
        const auto found = probes.find(section);
        return found != probes.end() && std::ranges::any_of(found->second.sites, &Site::inlined);
    };
    return fresh.lacks_debug_info &&
           (had_inlined(stored.in_programs) ||
            std::ranges::any_of(stored.kernels,
                                [&](const StoredKernel& one) { return had_inlined(one.probes); }));
}

} // namespace probec
