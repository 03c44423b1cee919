#pragma once

#include "commands/inspect/options.h"
#include "commands/tracing/client.h"

namespace probec {

// Counts what loaded BPF programs spend: those that `options` names, or else those of `plan`.
std::unique_ptr<Client> profiler(const StatOptions& options, const Plan& plan);

} // namespace probec
