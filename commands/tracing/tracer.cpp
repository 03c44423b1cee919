#include "commands/tracing/tracer.h"
#include "commands/planning/site_report.h"
#include "common/base/interrupt.h"
#include "common/base/report.h"
#include "common/kernel/running.h"
#include "loader/environment.h"
#include <chrono>

namespace probec {
namespace {

Value::Members recording_header(const TraceOptions& options) {
    Value::Elements arguments;
    for (const std::string& argument : options.own_arguments)
        arguments.push_back({Value::Text{argument}});
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    Value::Members header{{"arguments", {std::move(arguments)}},
                          {"kernel", word(kernel_release())},
                          {"build_id", optional_word(kernel_build_id())},
                          {"arch", word(std::string(host_arch().name))},
                          {"cpus", {u64{possible_cpus()}}},
                          {"time", {monotonic_time()}},
                          {"unix_time", {static_cast<u64>(std::chrono::nanoseconds(now).count())}}};
    if (options.holds_events)
        header.push_back({epoch_field, {monotonic_time()}});
    return header;
}

} // namespace

Tracer::Tracer(const TraceOptions& options)
    : options_(options), workload_(options.command, options.pids, options.output.recording == "-"),
      printer_(options.output, recording_header(options)) {}

// Called while the printer waits for a slow reader, so that Ctrl-C works. False stops the wait.
bool Tracer::waits_for_reader(bool is_stalled) {
    const Workload::StopRequest request = workload_.stop_request();
    if (request == Workload::StopRequest::None)
        return true;
    session_->state().enabled = 0;
    if (is_stalled && request == Workload::StopRequest::Asked &&
        !std::exchange(said_stalled_, true))
        inform(
            "the handlers are off, but the output is not being read; Ctrl-C again drops the rest");
    return request == Workload::StopRequest::Asked;
}

// False if the command could not be run.
bool Tracer::start(Client& client) {
    volatile probec_state& state = session_->state();
    check_interrupted();
    session_->begin();
    if (state.exit_requested == 0 && !workload_.start(state, [&] { client.enter_command(); }))
        return false;
    printer_.start(std::bind_front(&Tracer::waits_for_reader, this));
    session_->keep_pins();
    if (options_.command.empty() && state.exit_requested == 0 && !options_.is_quiet)
        inform("tracing; Ctrl-C stops");
    return true;
}

// The result has no loaded script if the script was not saved, or if the new version fails to load.
Tracer::Current Tracer::try_reload(const Job& first, const Reloader& reloader) {
    constexpr const char* still_running = "the old probes are still running";
    try {
        Current next{reloader ? reloader() : nullptr};
        if (!next.revision)
            return next;
        Plan& plan = next.revision->plan;
        require_live_sites(plan);
        next.loaded = std::make_unique<LoadedScript>(
            Job{plan, first.resolver, first.client, nullptr, first.excluded_pids}, options_,
            workload_, modules_, printer_);
        return next;
    } catch (const Error& error) {
        report_verbatim(render(error.diagnostic, "error"));
        inform(still_running);
    } catch (const AlreadyReported&) {
        inform(still_running);
    }
    return {};
}

int Tracer::run(const Job& job, const Reloader& reloader) {
    require_live_sites(job.plan);
    if (const auto warning = coarse_clock(); warning && !options_.is_quiet)
        warn(*warning);
    Current current{nullptr,
                    std::make_unique<LoadedScript>(job, options_, workload_, modules_, printer_)};
    session_ = &current.loaded->session();
    if (!start(job.client))
        return workload_.stop();
    const u64 deadline = options_.duration != 0
                             ? monotonic_time() + static_cast<u64>(options_.duration * 1e9)
                             : ~u64{0};
    std::vector<Diagnostic> losses;
    while (true) {
        Current next;
        try {
            current.loaded->trace(
                deadline, [&] { return (next = try_reload(job, reloader)).loaded != nullptr; });
        } catch (const Interrupted&) {
            next.loaded = nullptr; // Ctrl-C while attaching a module or a saved script
        }
        session_->state().enabled = 0;
        if (!next.loaded)
            break;
        session_ = &next.loaded->session();
        session_->begin();
        session_->state().enabled = session_->state().exit_requested == 0;
        session_->keep_pins();
        std::ranges::move(current.loaded->finish(), std::back_inserter(losses));
        inform("reloaded " + next.revision->script.path);
        std::swap(current, next);
    }
    current.loaded->pass_on_records();
    const int status = workload_.stop();
    std::ranges::move(current.loaded->finish(), std::back_inserter(losses));
    printer_.finish(losses);
    const int own_status = session_->state().exit_status & 0xff; // from a handler's probec_exit()
    return own_status != 0 ? own_status : status;
}

} // namespace probec
