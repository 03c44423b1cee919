#include "commands/commands.h"
#include "commands/snoop/callee_snooper.h"
#include "commands/snoop/snooper.h"
#include "commands/tracing/tracer.h"

namespace probec {

int snoop_command(const Inspecting<SnoopOptions>& given) {
    TraceOptions options = given.trace;
    options.holds_events =
        !given.own.condition.empty() || given.own.shows_lines || given.own.call_depth != 0;

    const Script script = read_functions(given.own);
    Resolver resolver(live_target(script, given.resolver, options));
    Tracer tracer(options);
    SnoopPlan plan = plan_snoop(given.own, script, resolver);
    const auto client = given.own.call_depth != 0 ? callee_snooper(given.own, plan, resolver)
                                                  : snooper(given.own, plan);
    return tracer.run({plan.plan, resolver, *client});
}

} // namespace probec
