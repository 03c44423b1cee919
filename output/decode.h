#pragma once

#include "common/model/payload.h"
#include "common/model/record.h"
#include "output/event.h"

namespace probec {

// Fills in an event from a record's header. The caller adds the arguments.
Event event_from(const probec_record& header, Event::Kind kind, const Origin& origin);

// `payload` is what follows a record's header. decode_arguments leaves out hidden arguments.
Value decode_argument(Bytes payload, const Site& site, const PayloadLayout& layout, size_t index);
Value::Members decode_arguments(Bytes payload, const Site& site, const PayloadLayout& layout);
// Decodes bpf_perf_event_output data, which the kernel has padded, as text or else as hex.
NamedValue decode_output(Bytes data);

// "vfs_read+12", or "module:symbol+12" for a site in a module.
std::string site_name(const Site& site);

} // namespace probec
