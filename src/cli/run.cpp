#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "inspect/profiler.h"
#include "kernel/processes.h"
#include "kernel/tracefs.h"
#include "script/saves.h"
#include "syscalls/call_tracer.h"
#include "tracer/terms.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

bool prints_writes(const Plan& plan) {
    return std::ranges::any_of(plan.sites, [&](const PlannedSite& planned) {
        const Treatment& treatment = plan.probes[planned.probe].treatment;
        return treatment.tallies.empty() && !treatment.to_ftrace &&
               (planned.site.function + ' ' + planned.site.symbol).find("write") !=
                   std::string::npos;
    });
}

// Whatever passes an event on would write, and so cause the next. The program that started probec
// stays in, since it may be the workload.
void leave_out_readers(TraceOptions& options) {
    if (!options.traces_everything() ||
        (!options.output.recording.empty() && options.output.recording != "-"))
        return;
    std::vector<std::string> names;
    for (const int pid : output_readers())
        if (!is_ancestor(pid) || pid == terminal_ancestor()) {
            options.filtered_pids.push_back(pid);
            names.push_back(std::to_string(pid));
        }
    if (!names.empty())
        inform(fmt::format(
            "leaving out what reads this output, PID {}; write to a file to see that too",
            join(names, ", ")));
}

} // namespace

int run_command(RunOptions options) {
    take_terms(options.script, options.trace);
    options.script.resolver.will_run = true;
    options.script.for_all_tasks = options.trace.traces_everything();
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
    if (prints_writes(plan))
        leave_out_readers(options.trace);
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
