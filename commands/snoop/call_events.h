// Makes the events of a snooped function's entry and return.
#pragma once

#include "commands/inspect/readings.h"
#include "commands/snoop/snoop_plan.h"

namespace probec {

// One record, with what is known about its site.
struct Sighting {
    const Site& site;
    SnoopProbe probe;
    const Readings& readings;
    Event event;
};

Event entry_event(const Sighting& seen, u64 depth, const SnoopOptions& options);
Event return_event(const Sighting& seen, u64 depth, const SnoopOptions& options);
// It names an error that is returned as a pointer.
Value result_of(Value value);

} // namespace probec
