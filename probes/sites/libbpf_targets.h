// Finds what libbpf's sections name, and checks that it exists.
#pragma once

#include "common/model/probe.h"
#include "probes/spec/spec.h"

namespace probec {

class Catalog;

// Throws MissingPoint for a target that does not exist, or that is left to a loader.
std::vector<Site> libbpf_sites(const Spec& spec, Catalog& catalog);

} // namespace probec
