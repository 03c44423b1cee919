// Sites that are not addresses.
#pragma once

#include "model/probe.h"
#include "probes/spec/spec.h"
#include "probes/value/btf_types.h"

namespace probec {

// A tracepoint's glob gives a site for each match, with that tracepoint's own fields.
Probe resolve_hook(const Spec& spec, NamedTypes& types, u64 string_bytes);

} // namespace probec
