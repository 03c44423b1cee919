#include "commands/tracing/loaded_script.h"
#include "commands/planning/site_report.h"
#include "commands/tracing/summaries.h"
#include "common/base/interrupt.h"
#include "common/base/output.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/processes.h"
#include "common/kernel/running.h"
#include <bit>
#include <fmt/core.h>
#include <unistd.h>

namespace probec {
namespace {

constexpr u64 millisecond = 1'000'000;
constexpr u64 never = ~u64{0};

bool has_code_pointer(const ValueType& type) {
    return type.points_to_code || (type.element && has_code_pointer(*type.element)) ||
           std::ranges::any_of(type.fields,
                               [](const Field& field) { return has_code_pointer(*field.type); });
}

bool names_user_code(const Plan& plan) {
    return std::ranges::any_of(plan.sites, [](const PlannedSite& planned) {
        return planned.site.target->kind == Target::Kind::Program &&
               std::ranges::any_of(planned.site.arguments,
                                   [](const Argument& one) { return has_code_pointer(*one.type); });
    });
}

// dump_stack() and WARN_ON() need stacks, whatever the options say.
StackOptions stacks_for(const Job& job, const TraceOptions& options) {
    StackOptions stacks = options.stacks;
    if (stacks.frames == 0 && std::ranges::any_of(job.plan.objects(), &BpfObject::dumps_stack))
        stacks.frames = limits::stack_frames;
    return stacks;
}

u32 buffer_bytes(const Job& job, const TraceOptions& options) {
    const u64 usual_kib = stacks_for(job, options).frames != 0 ? 32768 : 8192;
    return static_cast<u32>(std::bit_ceil(options.buffer_kib != 0 ? options.buffer_kib : usual_kib)
                            << 10);
}

bool is_trigger(const Plan& plan, const probec_record& header) {
    const auto* ring =
        header.kind == PROBEC_RECORD_HIT
            ? std::get_if<ToRingBuffer>(&plan.probes[plan.sites.at(header.site).probe].sink)
            : nullptr;
    return ring != nullptr && ring->is_trigger;
}

// A periodic action. Missed periods are skipped.
struct Ticker {
    u64 period = 0;
    std::function<void()> action;
    u64 next = 0;
};

// Runs the tickers that are due. Returns the time at which the next one is.
u64 tick(std::vector<Ticker>& tickers) {
    u64 soonest = never;
    for (Ticker& ticker : tickers) {
        if (monotonic_time() >= ticker.next) {
            ticker.action();
            ticker.next += ((monotonic_time() - ticker.next) / ticker.period + 1) * ticker.period;
        }
        soonest = std::min(soonest, ticker.next);
    }
    return soonest;
}

SessionOptions session_options(const Job& job, const TraceOptions& options,
                               const Workload& workload) {
    std::vector<int> excluded = options.filtered_pids;
    excluded.insert(excluded.end(), job.excluded_pids.begin(), job.excluded_pids.end());
    SessionOptions made{{{!options.command.empty() && !options.all_tasks,
                          options.all_tasks ? std::vector<int>{} : workload.pids(), excluded,
                          options.follows_children, options.admits_all},
                         stacks_for(job, options),
                         options.pin_directory,
                         buffer_bytes(job, options),
                         options.verbose},
                        {options.map_terms, options.event_names, excluded},
                        job.observer != nullptr,
                        options.mechanism};
    made.loader.settings = options.settings;
    // Give pid_filter() probec and its terminal, or a system-wide script would trace its output.
    if (excluded.empty() && options.traces_everything() && !job.plan.objects().empty()) {
        made.maps.filtered_pids = {getpid()};
        if (const auto terminal = terminal_ancestor())
            made.maps.filtered_pids.push_back(*terminal);
    }
    if (options.reads_kernel || std::ranges::any_of(job.plan.sites, [](const PlannedSite& one) {
            return one.site.trigger.is_attached() && one.site.target->kind != Target::Kind::Program;
        })) {
        made.loader.kernel = job.resolver.kernel();
        made.loader.linked_symbol = [&resolver = job.resolver](const std::string& name) {
            return resolver.kernel_symbol(name);
        };
    }
    made.loader.member_offset = std::bind_front(&Resolver::kernel_member_offset, &job.resolver);
    return made;
}

} // namespace

LoadedScript::LoadedScript(Job job, const TraceOptions& options, Workload& workload,
                           ModuleWatch& modules, Printer& printer)
    : job_(std::move(job)), options_(options), workload_(workload), modules_(modules),
      printer_(printer), session_(job_.plan, session_options(job_, options, workload)),
      overhead_(job_.plan, session_.loader(), options.max_overhead) {
    Plan& plan = job_.plan;
    hold_signals();
    plan.skip(session_.arm());
    job_.client.arm(session_.loader());
    if (job_.observer != nullptr)
        job_.observer->arm(session_.loader());
    require_live_sites(plan);
    report_sites(plan, 0, options.verbose);
    report_live_patches(plan, 0);
    if (options.reports_mechanism)
        report_mechanisms(plan, session_.policy());
    unused_files_ =
        std::make_unique<UnusedFiles>(plan, workload.pids(), options.traces_everything());
    modules.update(job_.resolver, plan, session_);

    PerfBuffers& perf_buffers = session_.perf_buffers();
    maker_ = std::make_unique<EventMaker>(plan, job_.resolver, session_.loader().addresses(),
                                          perf_buffers.channels(), options.event_types);
    if (const bool mappings = stacks_for(job_, options).frames != 0 || names_user_code(plan);
        mappings || !std::ranges::all_of(perf_buffers.channels(), &Channel::is_ring)) {
        perf_buffers.watch_tasks(mappings);
        maker_->follow_tasks(mappings);
    }
    std::set<std::string> probes;
    for (const PlannedSite& planned : plan.sites)
        if (planned.site.trigger.records)
            probes.insert(plan.event_name(planned));
    if (!probes.empty())
        printer.expect_probes(probes.size());
}

void LoadedScript::trace(u64 deadline, const std::function<bool()>& gives_way) {
    std::vector<Ticker> tickers{{250 * millisecond, [&] { check_cpus_and_reader(); }},
                                {OverheadWatch::period, [&] { overhead_.check(); }}};
    for (const PlannedSite& planned : job_.plan.sites)
        if (planned.site.trigger.kind == Trigger::Kind::Interval)
            tickers.push_back(
                {planned.site.trigger.number, [&] { session_.loader().run_once(planned); }});
    if (options_.interval_ms != 0)
        tickers.push_back({options_.interval_ms * millisecond, [&] {
                               pass_on_records();
                               summarise();
                           }});
    for (Ticker& ticker : tickers)
        ticker.next = monotonic_time() + ticker.period;

    const auto goes_on = [&] {
        return !workload_.is_over() && !printer_.has_enough() && !job_.client.has_enough() &&
               session_.state().exit_requested == 0 && monotonic_time() < deadline;
    };
    while (goes_on() && !gives_way()) {
        const u64 wake = std::min({deadline, tick(tickers), monotonic_time() + (20 * millisecond)});
        pass_on_records();
        if (const u64 changes = session_.loader().runtime().module_changes();
            std::exchange(module_changes_, changes) != changes) {
            maker_->forget_modules();
            modules_.update(job_.resolver, job_.plan, session_);
        }
        if (goes_on())
            workload_.wait(session_.descriptors(), wake - std::min(wake, monotonic_time()));
    }
}

void LoadedScript::receive(const probec_record& header, Bytes rest) {
    if (header.kind == PROBEC_RECORD_TASK)
        maker_->apply_task_record(rest);
    else if (header.kind == PROBEC_RECORD_MODULE)
        maker_->forget_modules();
    else if (is_trigger(job_.plan, header))
        printer_.add_after_last(maker_->make(header, rest));
    else if (header.kind != PROBEC_RECORD_EXIT && !printer_.has_enough())
        job_.client.take(header, rest, *maker_, printer_);
}

void LoadedScript::pass_on_records() {
    const bool some_are_late =
        job_.client.has_late_records() || !session_.perf_buffers().channels().empty();
    const u64 time = monotonic_time() - (some_are_late ? 20 * millisecond : 0);
    if (session_.read_until(time, std::bind_front(&LoadedScript::receive, this)))
        job_.client.settle(time, printer_);
    printer_.flush();
}

void LoadedScript::check_cpus_and_reader() {
    if (session_.revive_cpus())
        maker_->reread_tasks();
    if (options_.command.empty() && options_.output.page.empty() && !job_.plan.has_sink<ToFtrace>())
        printer_.check_reader();
}

std::vector<Diagnostic> LoadedScript::finish() {
    pass_on_records();
    session_.end(options_.waits_for_detach &&
                     workload_.stop_request() == Workload::StopRequest::None,
                 std::bind_front(&LoadedScript::receive, this));
    std::vector<Diagnostic> losses = session_.losses();
    if (maker_->lost_task_records())
        losses.push_back(diagnose("processes came and went too quickly to follow them all",
                                  "some frames and tasks have no names"));
    if (const size_t count = overhead_.switched_off(); count != 0)
        losses.push_back(diagnose(
            fmt::format("--max-overhead switched off {} during the run, so events are missing",
                        counted(count, "program"))));
    unused_files_->add_to(losses);
    job_.client.finish(printer_, losses);
    summarise();
    return losses;
}

void LoadedScript::summarise() {
    const auto show = [&](std::vector<Summary> summaries, bool asked_for) {
        std::string aside;
        for (Summary& summary : summaries) {
            summary.time = monotonic_time();
            for (Summary::Row& row : summary.rows)
                for (Value* value : {&row.key, &row.value})
                    maker_->name_code(*value, 0);
            if (asked_for || printer_.is_recording())
                printer_.add(summary);
            else
                append_summary(aside, summary, wants_colour(STDERR_FILENO));
        }
        printer_.flush();
        report_verbatim(aside);
    };
    show(summarise_tallies(job_.plan, session_.loader().runtime().tallies()), true);
    show(job_.client.summaries(), true);
    if (job_.observer != nullptr)
        show(job_.observer->summaries(), true);
    const std::deque<ScriptObject>& scripts = session_.loader().scripts();
    for (const ScriptObject& script : scripts) {
        std::vector<Summary> own =
            options_.shows_maps.value_or(true) ? summarise_script(script) : std::vector<Summary>{};
        for (Summary& summary : own)
            summary.name.insert(0, prefix_of(script, scripts));
        show(std::move(own), options_.shows_maps || options_.interval_ms != 0);
    }
}

} // namespace probec
