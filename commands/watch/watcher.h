#pragma once

#include "commands/inspect/options.h"
#include "commands/tracing/client.h"

namespace probec {

// Compares each reading of an object with the one before, and says which function was between them.
std::unique_ptr<Client> watcher(const WatchOptions& options, const Plan& plan);

} // namespace probec
