#include "base/reader.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/module_watch.h"
#include "cli/output.h"
#include "cli/site_report.h"
#include "cli/workload.h"
#include "events/event.h"
#include "loader/environment.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace probec {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t records_per_batch = 1024;

// Turns records into lines on standard output.
class EventStream {
public:
    EventStream(const Plan& plan, const RunOptions& options) : plan_(plan), options_(options) {}

    [[nodiscard]] bool has_enough() const {
        return closed_ || (options_.max_events != 0 && printed_ >= options_.max_events);
    }
    bool take_module_news() { return std::exchange(modules_changed_, false); }

    // Says whether more records may be waiting.
    bool print_batch(Runtime& runtime) {
        const bool more =
            runtime.read_records([this](Bytes record) { add(record); }, records_per_batch);
        closed_ |= !print(std::exchange(text_, {}));
        return more && !has_enough();
    }

private:
    void add(Bytes record) {
        Reader reader(record, "an event");
        const auto header = reader.read<probec_record>();
        modules_changed_ |= header.kind == PROBEC_RECORD_MODULE;
        if (header.kind == PROBEC_RECORD_MODULE || has_enough())
            return;
        if (printed_++ == 0)
            epoch_ = header.time;
        const Event event = decode(header, reader.take(reader.left()));
        if (options_.json)
            append_json(text_, event);
        else
            append_text(text_, event, epoch_);
    }

    [[nodiscard]] Event decode(const probec_record& header, Bytes payload) const {
        if (header.kind == PROBEC_RECORD_PRINTK)
            return decode_printk(header, payload);
        const PlannedSite& planned = plan_.sites.at(header.site);
        return decode_hit(header, payload, plan_.probes[planned.probe].probe.name, planned.site,
                          planned.layout);
    }

    const Plan& plan_;
    const RunOptions& options_;
    std::string text_;
    u64 printed_ = 0;
    u64 epoch_ = 0;
    bool modules_changed_ = false;
    bool closed_ = false;
};

LoaderOptions loader_options(const RunOptions& options, const Workload& workload,
                             Resolver& resolver, bool in_kernel) {
    LoaderOptions made{!options.command.empty() && !options.all_tasks, workload.pids(),
                       static_cast<u32>(std::bit_ceil(options.buffer_kib) << 10), options.verbose};
    if (in_kernel) {
        made.kernel = resolver.kernel();
        made.linked_symbol = [&](const std::string& name) { return resolver.kernel_symbol(name); };
    }
    return made;
}

void report_losses(Loader& loader) {
    const volatile probec_state& state = loader.runtime().state();
    if (state.lost != 0)
        warn(fmt::format("lost {}: the buffer was full or busy", counted(state.lost, "event")),
             "raise --buffer-size, or have the handler return 0 more often");
    if (state.starved != 0)
        warn(fmt::format("lost {}: there was no scratch space for the arguments",
                         counted(state.starved, "hit")));
    if (state.entered > state.returned)
        warn(
            fmt::format("missed the return of {}", counted(state.entered - state.returned, "call")),
            "they were still running at the end, never returned, or found no return-probe slot "
            "free");
    if (const u64 misses = loader.recursion_misses(); misses != 0)
        warn(fmt::format("the kernel skipped {} that came while a BPF program was running",
                         counted(misses, "hit")));
    if (state.untracked != 0)
        warn(fmt::format("{} could not be followed: there were too many",
                         counted(state.untracked, "new task")),
             "trace all tasks with -a");
}

} // namespace

int run_command(const RunOptions& options) {
    const Script script = read_script(options.script);
    const auto in_programs =
        static_cast<size_t>(std::ranges::count_if(script.sections, [&](const ScriptSection& one) {
            return probes_a_program(one.spec, options.script.resolver);
        }));
    const bool in_kernel = in_programs != script.sections.size();
    check_can_trace(in_kernel, in_programs != 0);
    Workload workload(options.command, options.pids);

    ModuleWatch modules;
    ResolverOptions target = options.script.resolver;
    target.will_run = true;
    Resolver resolver(target);
    Plan plan = plan_script(script, resolver);
    require_live_sites(plan);

    Loader loader = timed("load", [&] {
        return Loader(script.object ? &*script.object : nullptr, plan,
                      loader_options(options, workload, resolver, in_kernel));
    });
    timed("attach", [&] { loader.arm(plan); });
    require_live_sites(plan);
    report_sites(plan, 0, options.verbose);
    modules.update(script, resolver, plan, loader);

    Runtime& runtime = loader.runtime();
    EventStream stream(plan, options);
    workload.start(runtime.state());
    if (options.command.empty())
        inform("tracing; Ctrl-C stops");
    const auto deadline = Clock::now() + std::chrono::duration<double>(options.duration);
    while (!workload.is_over() && !stream.has_enough() &&
           (options.duration == 0 || Clock::now() < deadline)) {
        workload.wait(runtime.wake_descriptor(),
                      stream.print_batch(runtime) || stream.has_enough() ? 0ms : 20ms);
        if (stream.take_module_news())
            modules.update(script, resolver, plan, loader);
    }

    runtime.state().enabled = 0;
    const auto drain = [&] {
        while (stream.print_batch(runtime)) {
        }
    };
    drain();
    const int status = workload.stop();
    timed("detach", [&] { loader.disarm_all(); });
    drain(); // what handlers that were running at the switch wrote
    report_losses(loader);
    return status;
}

} // namespace probec
