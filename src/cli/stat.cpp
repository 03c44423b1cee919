#include "cli/commands.h"
#include "inspect/profiler.h"

namespace probec {

int stat_command(Inspecting<StatOptions> options) {
    options.own.most_reports = std::exchange(options.trace.output.max_events, 0);
    options.trace.buffer_kib = 4;
    const Script nothing;
    Tracer tracer(options.trace, nothing, options.resolver);
    Plan plan;
    return tracer.run(plan, *profiler(options.own, plan));
}

} // namespace probec
