#pragma once

#include "loader/loader.h"

namespace probec {

// A warning for each way in which the run has missed something.
std::vector<Diagnostic> losses_of(Loader& loader, u64 lost_output, bool lost_task_records);

} // namespace probec
