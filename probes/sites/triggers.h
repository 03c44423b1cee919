// Resolves specs that name no address: tracepoints, libbpf's sections, BEGIN, END and intervals.
#pragma once

#include "common/kernel/tracefs.h"
#include "common/model/probe.h"
#include "probes/locations/scopes.h"
#include "probes/spec/spec.h"
#include "probes/types/btf_types.h"

namespace probec {

class Catalog;

struct TriggerSetting {
    NamedTypes& types;
    Catalog& catalog;
    u64 string_bytes = 0;
};

// A tracepoint's glob gives a site for each match, with that tracepoint's own fields.
Probe resolve_trigger(const Spec& spec, const TriggerSetting& setting);

// The fields of a tracepoint's record, as variables.
std::unique_ptr<Scope> tracepoint_scope(const TraceFormat& format, NamedTypes& types);

} // namespace probec
