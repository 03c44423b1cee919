#include "cli/commands.h"
#include "inspect/profiler.h"
#include "kernel/tracefs.h"
#include "script/saves.h"
#include "syscalls/call_tracer.h"
#include "tracer/terms.h"

namespace probec {

int run_command(RunOptions options) {
    take_terms(options.script, options.trace);
    options.script.resolver.will_run = true;
    if (options.reloads && !is_file(options.script.input))
        fail("--watch needs a script in a file", "name one that exists");
    Saves saves(options.script.input);
    const Script script = read_script(options.script);
    Tracer tracer(options.trace, script, options.script.resolver);
    Plan plan = plan_script(script, tracer.resolver());
    if (options.script.to_ftrace && !trace_buffer_is_on())
        fail("the kernel's trace buffer is switched off",
             "switch it on with 'echo 1 > /sys/kernel/tracing/tracing_on'");
    if (options.reloads && (is_augmenter(script) || options.trace.output.keep_last != 0))
        fail("--watch cannot reload an augmenter, or with the term 'overwrite'",
             "start a new run after each change");
    if (options.reloads)
        tracer.reload_with([&] {
            return saves.take() ? std::optional(read_script(options.script)) : std::nullopt;
        });
    const CallOptions all_calls;
    const auto client =
        is_augmenter(script) ? augmenter_client(all_calls, plan) : std::make_unique<Client>();
    const auto observer = options.stat ? profiler(*options.stat, plan) : nullptr;
    return tracer.run(plan, *client, observer.get());
}

} // namespace probec
