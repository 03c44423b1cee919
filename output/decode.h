#pragma once

#include "common/model/payload.h"
#include "common/model/record.h"
#include "output/event.h"

namespace probec {

// With no arguments yet.
Event event_from(const probec_record& header, Event::Kind kind, const Origin& origin);

// `payload` is what follows a record's header. The second leaves out the hidden ones.
Value decode_argument(Bytes payload, const Site& site, const PayloadLayout& layout, size_t index);
Value::Members decode_arguments(Bytes payload, const Site& site, const PayloadLayout& layout);
// What a handler gave bpf_perf_event_output, padded by the kernel.
NamedValue decode_output(Bytes data);

// "vfs_read+12", after "module:" in a module.
std::string site_name(const Site& site);

} // namespace probec
