// Checks whether sites that were stored in a compiled object are still valid.
#pragma once

#include "common/model/stored_sites.h"

namespace probec {

// Describes the first program or loaded module whose build ID differs from the stored one, as in
// "module xfs with build ID 12ab, and the one here has 34cd". Empty if all match.
std::string stale_part(const Probe& probe);

// "6.1.0-9-amd64 (build ID 12ab)", for each stored kernel.
std::string describe_kernels(const StoredSites& stored);
std::string describe_kernel(const std::string& release, const std::string& build_id);

// Whether the stored probe had inlined sites, which `fresh` cannot find without debug info.
bool loses_sites(const StoredSites& stored, const std::string& section, const Probe& fresh);

} // namespace probec
