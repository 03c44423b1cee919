// What a command checks and settles before it resolves anything for a live run.
#pragma once

#include "commands/planning/script.h"
#include "commands/tracing/options.h"

namespace probec {

// The resolver's options for running `script` on this kernel. It fails if the user or the kernel
// cannot trace that.
ResolverOptions live_target(const Script& script, const ResolverOptions& given,
                            const TraceOptions& options);

// As read_script, but --kernel-headers must name the running kernel's.
Script read_live_script(const ScriptOptions& options);

// The processes that pass probec's output on, which a trace of all their writes would feed on. It
// tells the user. With `spares_parents`, a program that started probec stays in: it may be the
// workload.
std::vector<int> readers_to_leave_out(const TraceOptions& options, bool spares_parents);

} // namespace probec
