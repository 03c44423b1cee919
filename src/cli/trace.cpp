#include "base/report.h"
#include "base/text.h"
#include "cli/commands.h"
#include "kernel/processes.h"
#include "syscalls/call_tracer.h"
#include "tracer/terms.h"

#include <fmt/core.h>

namespace probec {
namespace {

// Anything with an event's name, an argument or a colon is a probe.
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

// Each line would have them make more calls, and so more lines, without end.
void leave_out_readers(TraceOptions& options) {
    if (!options.traces_everything() || !options.output.recording.empty())
        return;
    for (const int pid : output_readers()) {
        inform(fmt::format("leaving out process {}, which reads this output", pid));
        options.filtered_pids.push_back(pid);
    }
}

} // namespace

int trace_command(CallTraceOptions options) {
    constexpr u64 usual_buffer_kib = 32768;
    sort_events(options);
    take_terms(options.script, options.trace);
    options.script.resolver.will_run = true;
    if (options.trace.buffer_kib == 0 && options.calls.prints)
        options.trace.buffer_kib = usual_buffer_kib;
    if (options.calls.prints)
        leave_out_readers(options.trace);
    const Script script = read_script(options.script);
    Tracer tracer(options.trace, script, options.script.resolver);
    Plan plan = script.sections.empty() ? Plan{} : plan_script(script, tracer.resolver());
    const auto client =
        is_augmenter(script) ? augmenter_client(options.calls, plan) : call_tracer(options.calls);
    return tracer.run(plan, *client);
}

} // namespace probec
