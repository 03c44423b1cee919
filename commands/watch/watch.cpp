#include "commands/commands.h"
#include "commands/tracing/tracer.h"
#include "commands/watch/watch_plan.h"
#include "commands/watch/watcher.h"
#include "common/base/report.h"

namespace probec {

int watch_command(const Inspecting<WatchOptions>& given) {
    TraceOptions options = given.trace;
    options.admits_all = options.waits_for_detach = true;
    options.holds_events = !options.traces_everything();
    options.output.page = given.own.html;

    const Script script = read_watch(given.own, given.resolver);
    Resolver resolver(live_target(script, given.resolver, options));
    Tracer tracer(options);
    Plan plan;
    const auto client = watcher(given.own, plan); // checks --names before the slow search
    plan = plan_watch(given.own, script, resolver);
    return tracer.run({plan, resolver, *client});
}

} // namespace probec
