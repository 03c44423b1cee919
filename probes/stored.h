// Whether sites that were resolved earlier still hold.
#pragma once

#include "common/model/stored_sites.h"

namespace probec {

// The program or the loaded module that is of another build than the probe's sites in it, if any.
// As in "module xfs, build 12ab, and the loaded one is 34cd".
std::string stale_part(const Probe& probe);

// "6.1.0-9-amd64 (build ID 12ab)", for each.
std::string describe_kernels(const StoredSites& stored);
std::string describe_kernel(const std::string& release, const std::string& build_id);

// Whether `fresh` lacks sites of a kind that only debug info shows, and that were stored.
bool loses_sites(const StoredSites& stored, const std::string& section, const Probe& fresh);

} // namespace probec
