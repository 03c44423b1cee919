// Finds what libbpf's sections name, and checks that it exists.
#pragma once

#include "common/model/probe.h"
#include "probes/spec/spec.h"

namespace probec {

class Catalog;

// Throws MissingPoint for a target that does not exist, or that is left to a loader.
std::vector<Site> libbpf_sites(const Spec& spec, Catalog& catalog);
// A warning if the section names a function that link-time optimisation has also inlined.
std::optional<Diagnostic> unseen_inlined_calls(const Spec& spec, Catalog& catalog);

} // namespace probec
