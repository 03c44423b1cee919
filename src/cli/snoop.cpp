#include "cli/commands.h"
#include "inspect/snooper.h"

namespace probec {

int snoop_command(Inspecting<SnoopOptions> options) {
    options.resolver.will_run = true;
    options.trace.holds_events = !options.own.condition.empty() || options.own.shows_lines;
    Script script = read_functions(options.own);
    Tracer tracer(options.trace, script, options.resolver);
    SnoopPlan plan = plan_snoop(options.own, script, tracer.resolver());
    return tracer.run(plan.plan, *snooper(options.own, plan));
}

} // namespace probec
