#include "commands/why/failure_watcher.h"

#include "commands/inspect/readings.h"
#include "commands/trace/call_tracer.h"
#include "commands/why/step_recorder.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/model/errno_names.h"
#include "output/decode.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr const char* returned_argument = "(result)";
constexpr const char* register_argument = "(register)";
constexpr const char* matches_argument = "(matches)";

u32 task_of(const Event& event) {
    return event.tid != 0 ? event.tid : ~event.cpu;
}

std::map<u64, u64> user_registers_of(const Call& call) {
    const Arch& arch = host_arch();
    const auto names = words(call.signature->is_compat ? arch.kernel.compat_syscall_registers
                                                       : arch.kernel.syscall_registers);
    std::map<u64, u64> values;
    for (size_t i = 0; i < names.size(); i++)
        values[static_cast<u64>(arch.find_register(names[i])->offset)] = call.values[i];
    return values;
}

class FailureWatcher final : public Client {
public:
    explicit FailureWatcher(const WhyRun& run)
        : run_(run), wanted_error_(errno_number(run.options.error)),
          call_options_{.selections = run.options.system_calls} {
        if (run.options.function.empty())
            system_calls_ = call_tracer(
                call_options_,
                {[this](const Event& event) { recorder_->open(task_of(event)); },
                 [this](const Event& event, const Call& call) { end_system_call(event, call); }});
    }

    void arm(Loader& loader) override {
        if (system_calls_)
            system_calls_->arm(loader);
        std::vector<u64> probed;
        for (const PlannedSite& planned : run_.plan.sites)
            if (const Site& site = planned.site;
                !site.at_return && !site.skipped && !site.needs_breakpoint)
                if (const auto address = loader.addresses().find(*site.target, site.attach_at))
                    probed.push_back(*address);
        run_.explainer.set_probed(probed);
        recorder_.emplace(run_.trace, ResultProbes::attach(loader.runtime(), run_.module));
        run_.trace.set_on(true);
    }

    void enter_command() override { run_.trace.add_self(); }
    [[nodiscard]] bool has_late_records() const override { return true; }

    void take(const probec_record& header, Bytes rest, EventMaker& maker,
              Printer& printer) override {
        printer_ = &printer;
        recorder_->advance(header.time);
        if (header.kind == PROBEC_RECORD_CALL) {
            system_calls_->take(header, rest, maker, printer);
            return;
        }
        const PlannedSite& planned = run_.plan.sites.at(header.site);
        const Readings readings(header, rest, planned, maker);
        Event event = event_from(header, Event::Kind::Failure, maker.origin_of(header.site));
        if (header.kind == PROBEC_RECORD_ENTRY) {
            recorder_->open(task_of(event));
            return;
        }
        event.arguments = maker.make(header, rest).arguments;
        if (planned.site.at_return)
            end_function_call(std::move(event), planned.site, readings);
        else
            take_hit(event, readings);
    }

    void settle(u64 time, Printer& /*printer*/) override { recorder_->advance(time); }

    void finish(Printer& printer, std::vector<Diagnostic>& /*losses*/) override {
        run_.trace.set_on(false);
        run_.failures.finish(printer);
    }

private:
    void take_hit(const Event& event, const Readings& readings) {
        constexpr size_t most_hits = 100'000;
        std::vector<Value::Members>& hits = hits_[task_of(event)];
        hits.resize(std::min(hits.size() + 1, most_hits));
        recorder_->add(task_of(event), {.time = event.time,
                                        .address = event.origin->address,
                                        .value = readings.number(outcome_argument),
                                        .arguments = {hits.size() - 1},
                                        .kind = TracedStep::Kind::Hit});
        hits.back() = event.arguments;
    }

    [[nodiscard]] bool is_wanted_error(u64 result) const {
        return is_error(result) && -result == wanted_error_.value_or(-result);
    }

    void end_call(Event event, RecordedCall call, bool has_failed, bool is_model) {
        const u32 task = task_of(event);
        auto [steps, has_gap] = recorder_->close(task, call.began, has_failed || is_model);
        call.steps = std::move(steps);
        auto hits = hits_.extract(task);
        if (has_failed) {
            event.details.push_back(
                {"error", optional_word(is_error(call.result) ? errno_name(-call.result) : "")});
            run_.failures.add({std::move(event), std::move(call), has_gap,
                               hits ? std::move(hits.mapped()) : std::vector<Value::Members>{}},
                              *printer_);
        } else if (is_model && !has_gap) {
            run_.failures.add_success(std::move(call));
        }
    }

    void end_system_call(Event event, const Call& call) {
        const auto result = static_cast<u64>(call.result.value_or(0));
        const bool has_failed = is_wanted_error(result);
        if (has_failed) {
            event.arguments = decode_call_arguments(call, call_options_.string_bytes);
            event.details = {{"ret", *find_value(decode_call_result(call), "ret")},
                             {"syscall", word(event.origin->name)}};
        }
        const u64 began = event.time;
        end_call(std::move(event),
                 {.began = began, .result = result, .user_registers = user_registers_of(call)},
                 has_failed, false);
    }

    void end_function_call(Event event, const Site& site, const Readings& readings) {
        const Value& returned = *readings.find(returned_argument);
        const bool* truth = std::get_if<bool>(&returned.is);
        const u64 result = truth != nullptr ? u64{*truth} : number_in(&returned).value_or(0);
        const bool has_condition = !run_.options.condition.empty();
        const bool is_null = result == 0 && (truth != nullptr ||
                                             std::holds_alternative<Value::Pointer>(returned.is));
        const bool has_failed =
            readings.number(matches_argument) != 0 &&
            (is_wanted_error(result) || (!wanted_error_ && (has_condition || is_null)));
        event.details = {
            {"ret", is_error(result) ? formatted('-' + errno_name(-result), returned) : returned},
            {"syscall", {}}};
        event.time = readings.number(began_argument);
        const RecordedCall call{.began = event.time,
                                .result = result,
                                .result_register = readings.number(register_argument),
                                .symbol = site.symbol};
        // A call whose entry was not seen has no steps.
        if (call.began != 0)
            end_call(std::move(event), call, has_failed,
                     run_.options.compares && !has_failed && !is_error(result) &&
                         (has_condition || !is_null));
    }

    WhyRun run_;
    std::optional<u64> wanted_error_;
    CallOptions call_options_;
    std::unique_ptr<Client> system_calls_;
    std::optional<StepRecorder> recorder_;
    std::unordered_map<u32, std::vector<Value::Members>> hits_; // by task, in its current call
    Printer* printer_ = nullptr;
};

} // namespace

Script read_why(const WhyOptions& options) {
    using Root = ArgumentSpec::Root;
    Script script;
    if (options.function.empty())
        return script;
    with_spec(options.function, [&](const Spec& given) {
        const ProbePoint& point = given.point;
        if (point.function.empty() || point.line || point.offset || !point.pattern.empty() ||
            !point.label.empty() || !given.trigger.is_address() || !given.program.empty())
            fail_at(point.span, "why takes a function of the kernel or a module",
                    "to explain a command's system calls, put -- before it");
        script.sections.push_back(
            {given, {}, {.verdict = matches_argument}, ToRingBuffer{.with_entry = true}});
    });
    ScriptSection& section = script.sections[0];
    Spec& spec = section.spec;
    spec.point.at_return = spec.reads_on_entry = true;
    spec.sees_inlined_returns = false;
    if (spec.arguments.empty())
        spec.arguments.push_back(
            {.root = Root::Parameters, .span = spec.point.span, .optional = true});
    if (!options.condition.empty())
        showing_spec(spec,
                     [&] { section.filter.condition = add_condition(spec, options.condition); });
    add_hidden(spec, returned_argument, Root::ReturnValue);
    add_hidden(spec, began_argument, Root::Time);
    add_hidden(spec, matches_argument, Root::Constant);
    add_hidden(spec, register_argument, Root::Register);
    spec.arguments.back().root_name =
        host_arch().find_register(host_arch().result_registers[0])->name;
    spec.arguments.back().at_return = true;
    return script;
}

Plan plan_why(const Script& script, Resolver& resolver, std::vector<Site> tests) {
    Plan plan;
    for (const ScriptSection& section : script.sections)
        showing_spec(section.spec, [&] {
            const std::string& name = section.spec.point.function;
            Probe probe = resolver.resolve(section.spec);
            probe.name = name;
            const size_t inlined = std::erase_if(probe.sites, std::mem_fn(&Site::inlined));
            if (probe.sites.empty())
                fail(fmt::format("{} is always inlined, so its calls cannot be told apart", name),
                     "name its caller; the chain shows inlined functions");
            if (inlined != 0)
                warn(fmt::format("{} is left out where it is inlined ({})", name,
                                 counted(inlined, "site")),
                     "name those callers to explain these calls too");
            const auto& arguments = probe.sites[0].arguments;
            if (std::ranges::find(arguments, returned_argument, &Argument::name)->reason ==
                Reason::NoResult)
                fail(fmt::format("{} returns nothing, so it has no failure to explain", name),
                     "name a function that it calls, or use 'probec snoop --lines'");
            plan.add_probe({std::move(probe), section.spec, section.filter, section.sink});
        });
    std::erase_if(tests, [](const Site& site) { return site.skipped || site.needs_breakpoint; });
    if (!tests.empty())
        plan.add_probe({{.name = "tests", .sites = std::move(tests)}, {.text = "tests"}});
    return plan;
}

std::unique_ptr<Client> failure_watcher(const WhyRun& run) {
    return std::make_unique<FailureWatcher>(run);
}

} // namespace probec
