#include "commands/commands.h"
#include "commands/trace/call_tracer.h"
#include "commands/tracing/terms.h"
#include "common/base/text.h"
#include "common/kernel/tracefs.h"

#include "commands/tracing/tracer.h"

namespace probec {
namespace {

// Sorts the -e values into system calls and probes: scripts, and anything with ' ', =, : or /.
void sort_events(CallTraceOptions& options) {
    for (const std::string& list : std::exchange(options.script.specs, {})) {
        std::vector<std::string> calls;
        for (const std::string& event : split_events(list)) {
            const std::string_view bare = trim(event).substr(event.starts_with("trace=") ? 6 : 0);
            const bool is_probe =
                names_script(event) || bare.find_first_of(" \t=:/") != std::string_view::npos;
            (is_probe ? options.script.specs : calls).push_back(event);
        }
        if (!calls.empty())
            options.calls.selections.push_back(join(calls, ","));
    }
}

// A program that reads JSON or a recording expects only calls, and a script may be an augmenter.
bool shows_everything(const CallTraceOptions& options) {
    const CallOptions& calls = options.calls;
    const OutputOptions& output = options.trace.output;
    return calls.prints && calls.selections.empty() && !calls.filters() &&
           options.script.input.empty() && output.layout == OutputOptions::Layout::Text &&
           output.recording.empty();
}

CallTraceOptions settled(CallTraceOptions options) {
    constexpr u64 usual_buffer_kib = 32768;
    sort_events(options);
    take_terms(options.script, options.trace);
    if (options.calls.shows_signals.value_or(shows_everything(options) &&
                                             has_tracepoint("signal:signal_deliver")))
        options.script.specs.emplace_back(signal_spec);
    if (options.trace.buffer_kib == 0 && options.calls.prints)
        options.trace.buffer_kib = usual_buffer_kib;
    return options;
}

} // namespace

int trace_command(const CallTraceOptions& given) {
    const CallTraceOptions options = settled(given);
    const Script script = read_live_script(options.script);
    Resolver resolver(live_target(script, options.script.resolver, options.trace));
    Tracer tracer(options.trace);
    Plan plan = script.sections.empty() ? Plan{} : plan_script(script, resolver);
    const auto client =
        is_augmenter(script) ? augmenter_client(options.calls, plan) : call_tracer(options.calls);
    return tracer.run(
        {plan, resolver, *client, nullptr,
         options.calls.prints ? readers_to_leave_out(options.trace, false) : std::vector<int>{}});
}

} // namespace probec
