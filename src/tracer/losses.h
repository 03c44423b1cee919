#pragma once

#include "loader/loader.h"
#include "tracer/channels.h"

namespace probec {

// A warning for each way in which the run has missed something.
std::vector<Diagnostic> losses_of(Loader& loader, const Channels& channels, bool lost_task_records);

} // namespace probec
