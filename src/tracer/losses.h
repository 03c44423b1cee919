#pragma once

#include "loader/loader.h"
#include "tracer/channels.h"

namespace probec {

// A warning for each way in which the run has missed something.
// `unfinished` counts the records that were begun and never committed.
std::vector<Diagnostic> losses_of(Loader& loader, const Channels& channels, u64 unfinished,
                                  bool lost_task_records);

} // namespace probec
