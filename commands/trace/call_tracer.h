#pragma once

#include "commands/planning/script.h"
#include "commands/trace/call_queue.h"
#include "commands/trace/options.h"
#include "commands/tracing/client.h"

namespace probec {

// `trace` adds this spec, and names the signal in its events.
constexpr const char* signal_spec = "signal=signal:signal_deliver sig code";

// Traces system calls with probec's own program.
std::unique_ptr<Client> call_tracer(const CallOptions& options, CallObserver observer = {});

// Whether the script was written to fill perf trace's __augmented_syscalls__.
bool is_augmenter(const Script& script);
// Prints the system calls that an augmenter script outputs, with the data that it copied.
std::unique_ptr<Client> augmenter_client(const CallOptions& options, const Plan& plan);

} // namespace probec
