// What a command checks and settles before it resolves anything for a live run.
#pragma once

#include "commands/planning/script.h"
#include "commands/tracing/options.h"

namespace probec {

Traced traced_by(const TraceOptions& options);

// The resolver's options for running `script` on this kernel. Fails if the user lacks privileges,
// or the kernel lacks the kprobes or uprobes that the script needs.
ResolverOptions live_target(const Script& script, const ResolverOptions& given,
                            const TraceOptions& options);

// As read_script, but --kernel-headers must name the running kernel's.
Script read_live_script(const ScriptOptions& options);

// The PIDs that read probec's output, whose writes would feed back into a system-wide trace. It
// tells the user. With `spares_parents`, ancestors other than the terminal are still traced: one
// may be the workload.
std::vector<int> readers_to_leave_out(const TraceOptions& options, bool spares_parents);

} // namespace probec
