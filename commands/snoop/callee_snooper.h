#pragma once

#include "commands/snoop/snoop_plan.h"
#include "commands/tracing/client.h"

namespace probec {

// For --calls: gathers the tree of calls beneath each call of the function, and prints it at the
// return. It adds sites to the plan as calls through pointers show their targets.
std::unique_ptr<Client> callee_snooper(const SnoopOptions& options, SnoopPlan& plan,
                                       Resolver& resolver);

} // namespace probec
