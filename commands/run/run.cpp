#include "commands/commands.h"
#include "commands/planning/program_choices.h"
#include "commands/run/save_watcher.h"
#include "commands/stat/profiler.h"
#include "commands/trace/call_tracer.h"
#include "commands/tracing/terms.h"
#include "common/kernel/facts.h"
#include "common/kernel/tracefs.h"

#include "commands/tracing/tracer.h"
#include <algorithm>

namespace probec {
namespace {

bool prints_writes(const Plan& plan) {
    return std::ranges::any_of(plan.sites, [&](const PlannedSite& planned) {
        return std::holds_alternative<ToRingBuffer>(plan.probes[planned.probe].sink) &&
               (planned.site.function + ' ' + planned.site.symbol).find("write") !=
                   std::string::npos;
    });
}

RunOptions settled(RunOptions options) {
    take_terms(options.script, options.trace);
    options.script.resolver.traced = traced_by(options.trace);
    options.trace.event_types = options.script.event_types;
    if (options.reloads && !options.further_scripts.empty())
        fail("--watch takes one script", "include the others in it, or start a run for each");
    options.script.for_all_tasks = options.trace.traces_everything();
    options.script.keeps_classes = options.trace.output.layout == OutputOptions::Layout::Json ||
                                   !options.trace.output.recording.empty();
    if (options.reloads && !is_file(options.script.input))
        fail("--watch needs a script in a file", "name one that exists");
    return options;
}

void check_can_run(const Script& script, const RunOptions& options) {
    if (options.script.to_ftrace && !running_kernel().has(Feature::TraceVprintk))
        fail("--ftrace needs bpf_trace_vprintk, which this kernel lacks",
             "leave it out, or boot Linux 5.16 or later");
    if (options.script.to_ftrace && !trace_buffer_is_on())
        fail("the kernel's trace buffer is switched off",
             "switch it on with 'echo 1 > /sys/kernel/tracing/tracing_on'");
    if (options.reloads && (is_augmenter(script) || options.trace.output.keep_last != 0))
        fail("--watch cannot reload an augmenter, or with --last or the term 'overwrite'",
             "start a new run after each change");
}

std::unique_ptr<Revision> revise(const RunOptions& options, Resolver& resolver) {
    auto revision = std::make_unique<Revision>(Revision{read_live_script(options.script)});
    live_target(revision->script, options.script.resolver, options.trace); // for its checks
    check_choices(options.script.programs, {&revision->script});
    revision->plan = plan_script(revision->script, resolver);
    return revision;
}

// The options for a script after the first, which has the specs and what applies to them.
ScriptOptions for_further_script(ScriptOptions options, const std::string& input) {
    options.input = input;
    options.triggers.clear();
    if (!std::exchange(options.specs, {}).empty()) {
        options.condition.clear();
        options.tallies.clear();
        options.groups.clear();
        options.sample_period = 0;
    }
    return options;
}

} // namespace

int run_command(const RunOptions& given) {
    const RunOptions options = settled(given);
    SaveWatcher saves(options.script.input);
    const Script script = read_live_script(options.script);
    std::deque<Script> further;
    std::vector<const Script*> all{&script};
    for (const std::string& input : options.further_scripts)
        all.push_back(
            &further.emplace_back(read_live_script(for_further_script(options.script, input))));
    check_choices(options.script.programs, all);
    Resolver resolver(live_target(script, options.script.resolver, options.trace));
    Tracer tracer(options.trace);
    check_can_run(script, options);
    Plan plan;
    for (const Script* one : all) {
        std::optional<Resolver> own; // for the sites that its object has stored
        if (one != &script)
            own.emplace(live_target(*one, options.script.resolver, options.trace));
        if (all.size() == 1 || !one->sections.empty())
            add_script(plan, *one, own ? *own : resolver);
    }

    const CallOptions all_calls;
    const auto client =
        is_augmenter(script) ? augmenter_client(all_calls, plan) : std::make_unique<Client>();
    const auto observer = options.stat ? profiler(*options.stat, plan) : nullptr;
    return tracer.run(
        {plan, resolver, *client, observer.get(),
         prints_writes(plan) ? readers_to_leave_out(options.trace, true) : std::vector<int>{}},
        [&] { return options.reloads && saves.take() ? revise(options, resolver) : nullptr; });
}

} // namespace probec
