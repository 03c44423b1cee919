#include "cli/commands.h"
#include "inspect/profiler.h"
#include "kernel/tracefs.h"
#include "syscalls/call_tracer.h"
#include "tracer/terms.h"

namespace probec {

int run_command(RunOptions options) {
    take_terms(options.script, options.trace);
    options.script.resolver.will_run = true;
    const Script script = read_script(options.script);
    Tracer tracer(options.trace, script, options.script.resolver);
    Plan plan = plan_script(script, tracer.resolver());
    if (options.script.to_ftrace && !trace_buffer_is_on())
        fail("the kernel's trace buffer is switched off",
             "switch it on with 'echo 1 > /sys/kernel/tracing/tracing_on'");
    const CallOptions all_calls;
    const auto client =
        is_augmenter(script) ? augmenter_client(all_calls, plan) : std::make_unique<Client>();
    const auto observer = options.stat ? profiler(*options.stat, plan) : nullptr;
    return tracer.run(plan, *client, observer.get());
}

} // namespace probec
