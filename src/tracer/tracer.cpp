#include "tracer/tracer.h"

#include "base/interrupt.h"
#include "base/output.h"
#include "base/reader.h"
#include "base/report.h"
#include "kernel/running.h"
#include "kernel/version.h"
#include "loader/environment.h"
#include "tracer/losses.h"
#include "tracer/map_setup.h"
#include "tracer/site_report.h"
#include "tracer/summaries.h"
#include "tracer/unused_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace probec {
namespace {

using Kind = Hook::Kind;

constexpr u64 millisecond = 1'000'000;
constexpr u64 never = ~u64{0};

bool runs_in_kernel(const Script& script, const ResolverOptions& target) {
    return std::ranges::any_of(script.sections, [&](const ScriptSection& one) {
        return one.spec.hook.is_attached() && !probes_a_program(one.spec, target);
    });
}

ResolverOptions checked_target(const Script& script, const ResolverOptions& given,
                               const TraceOptions& options) {
    raise_limits();
    ResolverOptions target = target_for(script, given);
    target.traced = {options.pids, options.command.empty() ? "" : options.command[0]};
    bool kprobes = false;
    bool uprobes = false;
    for (const ScriptSection& section : script.sections) {
        const Kind kind = section.spec.hook.kind;
        const bool in_program = probes_a_program(section.spec, target);
        uprobes |= in_program;
        kprobes |= !in_program &&
                   (kind == Kind::Address || kind == Kind::Kprobe || kind == Kind::Kretprobe);
    }
    check_can_trace(kprobes, uprobes);
    if (script.object && !script.object->kernel_headers.empty() &&
        script.object->kernel_headers != kernel_release())
        warn(fmt::format("'{}' was compiled with the headers of {}: what it reads through their "
                         "structs may be wrong here",
                         script.path, script.object->kernel_headers),
             "compile it again for this kernel");
    if (script.object && script.object->kernel_version != 0 && !target.stored &&
        script.object->kernel_version != running_version_code())
        warn(fmt::format("'{}' uses LINUX_VERSION_CODE, which was {} when it was compiled and is "
                         "{} here",
                         script.path, version_text(script.object->kernel_version),
                         version_text(running_version_code())),
             "compile it again for this kernel");
    return target;
}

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

bool goes_to_ftrace(const Plan& plan) {
    return std::ranges::any_of(plan.probes,
                               [](const PlannedProbe& one) { return one.treatment.to_ftrace; });
}

u32 buffer_bytes(const TraceOptions& options) {
    const u64 usual_kib = options.stacks.frames != 0 ? 32768 : 8192;
    return static_cast<u32>(std::bit_ceil(options.buffer_kib != 0 ? options.buffer_kib : usual_kib)
                            << 10);
}

// Something that is due again and again. Turns that were missed are not made up for.
struct Ticker {
    u64 period = 0;
    std::function<void()> action;
    u64 next = 0;
};

} // namespace

class Tracer::Running {
public:
    Running(Tracer& tracer, const Script& script, Plan& plan, Client& client, Client* observer)
        : tracer_(tracer), options_(tracer.options_), printer_(tracer.printer_), script_(script),
          plan_(plan), client_(client), observer_(observer),
          loader_(timed("load",
                        [&] {
                            return Loader(script.object ? &*script.object : nullptr, plan,
                                          loader_options());
                        })),
          state_(loader_.runtime().state()), channels_(buffer_bytes(options_)) {}

    void arm() {
        hold_signals();
        set_up_maps(loader_.script(), options_, channels_);
        timed("attach", [&] { loader_.arm(plan_); });
        client_.arm(loader_);
        if (observer_ != nullptr)
            observer_->arm(loader_);
        require_live_sites(plan_);
        report_sites(plan_, 0, options_.verbose);
        unused_files_.emplace(plan_, tracer_.workload_.pids(), options_.traces_everything());
        update_modules();
        maker_.emplace(plan_, tracer_.resolver_, loader_.addresses(), channels_.names());
        if (const bool mappings = options_.stacks.frames != 0 || names_user_code(plan_);
            mappings || !channels_.names().empty()) {
            channels_.watch_tasks(mappings);
            maker_->follow_tasks(mappings);
        }
        std::set<std::string> probes;
        for (const PlannedSite& planned : plan_.sites)
            if (planned.site.hook.records)
                probes.insert(plan_.event_name(planned));
        if (!probes.empty())
            printer_.expect_probes(probes.size());
    }

    // False if the command could not be run.
    bool start() {
        check_interrupted();
        make_pins();
        run_handlers(Kind::Begin);
        if (state_.exit_requested == 0 && !tracer_.workload_.start(state_))
            return false;
        printer_.start(
            [&tracer = tracer_](bool is_stalled) { return tracer.waits_for_reader(is_stalled); });
        if (loader_.script() != nullptr)
            loader_.script()->pins().keep();
        if (options_.command.empty() && state_.exit_requested == 0 && !options_.is_quiet)
            inform("tracing; Ctrl-C stops");
        return true;
    }

    // Takes over from an earlier edition of the script.
    void resume() {
        make_pins();
        run_handlers(Kind::Begin);
        state_.enabled = state_.exit_requested == 0;
        if (loader_.script() != nullptr)
            loader_.script()->pins().keep();
    }

    // Until the run is over, or `gives_way` says so.
    void trace(u64 deadline, const std::function<bool()>& gives_way) {
        Workload& workload = tracer_.workload_;
        std::vector<Ticker> tickers = make_tickers();
        const auto goes_on = [&] {
            return !workload.is_over() && !printer_.has_enough() && !client_.has_enough() &&
                   state_.exit_requested == 0 && monotonic_time() < deadline;
        };
        while (goes_on() && !gives_way()) {
            const u64 wake =
                std::min({deadline, tick(tickers), monotonic_time() + (20 * millisecond)});
            pass_on_records();
            if (const u64 changes = loader_.runtime().module_changes();
                std::exchange(module_changes_, changes) != changes) {
                maker_->forget_modules();
                update_modules();
            }
            std::vector<int> descriptors = channels_.descriptors();
            descriptors.push_back(loader_.runtime().ring().wake_descriptor());
            if (goes_on())
                workload.wait(descriptors, wake - std::min(wake, monotonic_time()));
        }
    }

    void pass_on_records() {
        const bool some_are_late = client_.has_late_records() || !channels_.names().empty();
        const u64 time = monotonic_time() - (some_are_late ? 20 * millisecond : 0);
        if (gather()) {
            release(time);
            client_.settle(time, printer_);
        }
        printer_.flush();
    }

    void switch_off() { state_.enabled = 0; }

    // The status that a handler ended the run with, or 0.
    [[nodiscard]] int own_status() const { return state_.exit_status & 0xff; }

    // Gives what the run has missed.
    std::vector<Diagnostic> finish() {
        pass_on_records();
        timed("detach", [&] {
            loader_.disarm_all(options_.waits_for_detach &&
                               tracer_.workload_.urge() == Workload::Urge::None);
        });
        run_handlers(Kind::End);
        // Twice, for a CPU that has come and gone since the last look.
        channels_.revive(timeline_);
        channels_.revive(timeline_);
        // Handlers that were running at the switch may still be writing.
        const u64 patience = monotonic_time() + (200 * millisecond);
        while (!gather() && monotonic_time() < patience)
            usleep(1000);
        const u64 unfinished = loader_.runtime().ring().read_past_unfinished(keep_record());
        release(never);
        std::vector<Diagnostic> losses =
            losses_of(loader_, channels_, unfinished, maker_->lost_task_records());
        if (unused_files_)
            unused_files_->add_to(losses);
        client_.finish(printer_, losses);
        summarise();
        return losses;
    }

private:
    [[nodiscard]] LoaderOptions loader_options() const {
        LoaderOptions made{{!options_.command.empty() && !options_.all_tasks,
                            options_.all_tasks ? std::vector<int>{} : tracer_.workload_.pids(),
                            options_.filtered_pids, options_.follows_children, options_.admits_all},
                           options_.stacks,
                           options_.pin_directory,
                           buffer_bytes(options_),
                           options_.verbose,
                           observer_ != nullptr};
        if (runs_in_kernel(script_, tracer_.target_)) {
            made.kernel = tracer_.resolver_.kernel();
            made.linked_symbol = [this](const std::string& name) {
                return tracer_.resolver_.kernel_symbol(name);
            };
        }
        return made;
    }

    void update_modules() { tracer_.modules_.update(script_, tracer_.resolver_, plan_, loader_); }

    void make_pins() {
        if (loader_.script() != nullptr)
            loader_.script()->pins().make();
    }

    void look_around() {
        if (channels_.revive(timeline_))
            maker_->reread_tasks();
        if (options_.command.empty() && options_.output.page.empty() && !goes_to_ftrace(plan_))
            printer_.check_reader();
    }

    void run_handlers(Kind kind) {
        for (const PlannedSite& planned : plan_.sites)
            if (planned.site.hook.kind == kind)
                loader_.run_once(plan_, planned);
    }

    std::vector<Ticker> make_tickers() {
        std::vector<Ticker> tickers{{250 * millisecond, [&] { look_around(); }}};
        for (const PlannedSite& planned : plan_.sites)
            if (planned.site.hook.kind == Kind::Interval)
                tickers.push_back(
                    {planned.site.hook.number, [&] { loader_.run_once(plan_, planned); }});
        if (options_.interval_ms != 0)
            tickers.push_back({options_.interval_ms * millisecond, [&] {
                                   pass_on_records();
                                   summarise();
                               }});
        for (Ticker& ticker : tickers)
            ticker.next = monotonic_time() + ticker.period;
        return tickers;
    }

    // Gives the time at which the next is due.
    static u64 tick(std::vector<Ticker>& tickers) {
        u64 soonest = never;
        for (Ticker& ticker : tickers) {
            if (monotonic_time() >= ticker.next) {
                ticker.action();
                ticker.next +=
                    ((monotonic_time() - ticker.next) / ticker.period + 1) * ticker.period;
            }
            soonest = std::min(soonest, ticker.next);
        }
        return soonest;
    }

    Ring::Receiver keep_record() {
        return [this](Bytes record) {
            Reader reader(record, "an event");
            const auto header = reader.read<probec_record>();
            timeline_.add(header, reader.take(reader.left()));
        };
    }

    // True if every record from before the call is now in the timeline.
    bool gather() {
        const bool complete = loader_.runtime().ring().read(keep_record());
        channels_.read(timeline_);
        return complete;
    }

    void release(u64 time) {
        timeline_.release(time, [&](const probec_record& header, Bytes rest) {
            if (header.kind == PROBEC_RECORD_TASK) {
                maker_->apply_task_record(rest);
            } else if (header.kind == PROBEC_RECORD_MODULE) {
                maker_->forget_modules();
            } else if (header.kind != PROBEC_RECORD_EXIT && !printer_.has_enough()) {
                client_.take(header, rest, *maker_, printer_);
            }
        });
    }

    void summarise() {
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
        show(summarise_tallies(plan_, loader_.runtime().tallies()), true);
        show(client_.summaries(), true);
        if (observer_ != nullptr)
            show(observer_->summaries(), true);
        if (loader_.script() != nullptr && options_.shows_maps.value_or(true))
            show(summarise_script(*loader_.script()),
                 options_.shows_maps || options_.interval_ms != 0);
    }

    Tracer& tracer_;
    const TraceOptions& options_;
    Printer& printer_;
    const Script& script_;
    Plan& plan_;
    Client& client_;
    Client* observer_;
    Loader loader_;
    volatile probec_state& state_;
    Channels channels_;
    Timeline timeline_;
    std::optional<EventMaker> maker_;
    std::optional<UnusedFiles> unused_files_;
    u64 module_changes_ = 0;
};

struct Tracer::Edition {
    Script script;
    Plan plan;
    std::optional<Running> running;
};

Tracer::Tracer(const TraceOptions& options, const Script& script, const ResolverOptions& target)
    : options_(options), script_(script), target_(checked_target(script, target, options)),
      workload_(options.command, options.pids, options.output.recording == "-"), resolver_(target_),
      printer_(options.output, recording_header(options)) {}

// Behind a slow reader, this is the first to see Ctrl-C.
bool Tracer::waits_for_reader(bool is_stalled) {
    const Workload::Urge urge = workload_.urge();
    if (urge == Workload::Urge::None)
        return true;
    current_->running->switch_off();
    if (is_stalled && urge == Workload::Urge::Asked && !std::exchange(said_stalled_, true))
        inform(
            "the handlers are off, but the output is not being read; Ctrl-C again drops the rest");
    return urge == Workload::Urge::Asked;
}

// Null if nothing was saved, or if what was saved fails.
std::unique_ptr<Tracer::Edition> Tracer::try_reload(Client& client) {
    constexpr const char* still_running = "the old probes are still running";
    try {
        std::optional<Script> script = reloader_ ? reloader_() : std::nullopt;
        if (!script)
            return nullptr;
        auto edition = std::make_unique<Edition>();
        edition->script = std::move(*script);
        checked_target(edition->script, target_, options_);
        edition->plan = plan_script(edition->script, resolver_);
        require_live_sites(edition->plan);
        edition->running.emplace(*this, edition->script, edition->plan, client, nullptr).arm();
        return edition;
    } catch (const Error& error) {
        report_verbatim(render(error.diagnostic, "error"));
        inform(still_running);
    } catch (const AlreadyReported&) {
        inform(still_running);
    }
    return nullptr;
}

int Tracer::run(Plan& plan, Client& client, Client* observer) {
    require_live_sites(plan);
    auto current = std::make_unique<Edition>();
    current_ = current.get();
    current->running.emplace(*this, script_, plan, client, observer).arm();
    if (!current->running->start())
        return workload_.stop();
    const u64 deadline = options_.duration != 0
                             ? monotonic_time() + static_cast<u64>(options_.duration * 1e9)
                             : never;
    std::vector<Diagnostic> losses;
    for (std::unique_ptr<Edition> next;; current = std::move(next)) {
        try {
            current->running->trace(deadline,
                                    [&] { return (next = try_reload(client)) != nullptr; });
        } catch (const Interrupted&) {
            next = nullptr; // while arming a module or a new edition
        }
        current->running->switch_off();
        if (!next)
            break;
        next->running->resume();
        current_ = next.get();
        std::ranges::move(current->running->finish(), std::back_inserter(losses));
        inform("reloaded " + script_.path);
    }
    current->running->pass_on_records();
    const int status = workload_.stop();
    std::ranges::move(current->running->finish(), std::back_inserter(losses));
    printer_.finish(losses);
    return current->running->own_status() != 0 ? current->running->own_status() : status;
}

} // namespace probec
