// Writes a script to start from.
#pragma once

#include "probes/resolver.h"

namespace probec {

// A PROBE that prints each variable that can be read at some site of the spec's point.
std::string probe_script(Spec spec, Resolver& resolver, const ResolverOptions& target);
// A section and its handler, for a spec with arguments.
std::string section_script(const Spec& spec, const Probe& probe, const ResolverOptions& target);

} // namespace probec
