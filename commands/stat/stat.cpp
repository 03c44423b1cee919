#include "commands/commands.h"
#include "commands/stat/profiler.h"
#include "commands/tracing/tracer.h"

namespace probec {

int stat_command(const Inspecting<StatOptions>& given) {
    TraceOptions options = given.trace;
    StatOptions own = given.own;
    own.most_reports = std::exchange(options.output.max_events, 0);
    options.buffer_kib = 4;

    Resolver resolver(live_target({}, given.resolver, options));
    Plan plan;
    return Tracer(options).run({plan, resolver, *profiler(own, plan)});
}

} // namespace probec
