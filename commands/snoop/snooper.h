#pragma once

#include "commands/snoop/snoop_plan.h"
#include "commands/tracing/client.h"

namespace probec {

// Pairs each entry with its return, and nests the calls of each task.
std::unique_ptr<Client> snooper(const SnoopOptions& options, const SnoopPlan& plan);

} // namespace probec
