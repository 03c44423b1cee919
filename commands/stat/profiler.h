#pragma once

#include "commands/inspect/options.h"
#include "commands/tracing/client.h"

namespace probec {

// Profiles loaded BPF programs (runs, time, perf counters): those in `options`, or else `plan`'s.
std::unique_ptr<Client> profiler(const StatOptions& options, const Plan& plan);

} // namespace probec
