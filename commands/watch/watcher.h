#pragma once

#include "commands/inspect/options.h"
#include "commands/tracing/client.h"

namespace probec {

// Compares each reading of an object with the previous one, and attributes changes to functions.
std::unique_ptr<Client> watcher(const WatchOptions& options, const Plan& plan);

} // namespace probec
