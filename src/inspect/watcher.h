#pragma once

#include "inspect/options.h"
#include "tracer/tracer.h"

namespace probec {

// Compares each reading of an object with the one before, and says which function was between them.
std::unique_ptr<Client> watcher(const WatchOptions& options, const Plan& plan);

} // namespace probec
