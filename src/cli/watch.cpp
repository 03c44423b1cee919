#include "base/report.h"
#include "cli/commands.h"
#include "inspect/watch_plan.h"
#include "inspect/watcher.h"

namespace probec {

int watch_command(Inspecting<WatchOptions> options) {
    options.resolver.will_run = true;
    options.trace.admits_all = options.trace.waits_for_detach = true;
    options.trace.holds_events = !options.trace.traces_everything();
    options.trace.output.page = options.own.html;
    Script script = read_watch(options.own, options.resolver);
    Tracer tracer(options.trace, script, options.resolver);
    Plan plan;
    const auto client = watcher(options.own, plan);
    plan = plan_watch(options.own, script, tracer.resolver());
    return tracer.run(plan, *client);
}

} // namespace probec
