#include "commands/commands.h"
#include "commands/snoop/snooper.h"
#include "commands/tracing/tracer.h"

namespace probec {

int snoop_command(const Inspecting<SnoopOptions>& given) {
    TraceOptions options = given.trace;
    options.holds_events = !given.own.condition.empty() || given.own.shows_lines;

    const Script script = read_functions(given.own);
    Resolver resolver(live_target(script, given.resolver, options));
    Tracer tracer(options);
    SnoopPlan plan = plan_snoop(given.own, script, resolver);
    return tracer.run({plan.plan, resolver, *snooper(given.own, plan)});
}

} // namespace probec
