// Resolves specs that name no address: tracepoints, libbpf's sections, BEGIN, END and intervals.
#pragma once

#include "common/model/probe.h"
#include "probes/spec/spec.h"
#include "probes/types/btf_types.h"

namespace probec {

// A tracepoint's glob gives a site for each match, with that tracepoint's own fields.
Probe resolve_trigger(const Spec& spec, NamedTypes& types, u64 string_bytes);

} // namespace probec
