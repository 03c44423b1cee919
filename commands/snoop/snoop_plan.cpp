#include "commands/snoop/snoop_plan.h"

#include "commands/inspect/readings.h"
#include "commands/snoop/noise.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/elf/symbols.h"

#include <fmt/core.h>

#include "commands/inspect/follow.h"
#include <algorithm>
#include <set>

namespace probec {
namespace {

using Root = ArgumentSpec::Root;
using Role = SnoopProbe::Role;

bool is_return_value(const ArgumentSpec& argument) {
    bool is_late = false;
    for_each_part(argument, [&](const ArgumentSpec& part) { is_late |= part.needs_return(); });
    return is_late;
}

// A function's symbol, with its module or program.
using SiteKey = std::pair<std::string, std::string>;

SiteKey key_of_site(const Site& site) {
    return {site.target->name, site.symbol};
}

class Planner {
public:
    Planner(const SnoopOptions& options, Resolver& resolver)
        : options_(options), resolver_(resolver) {}

    SnoopPlan plan(const std::vector<ScriptSection>& functions) {
        nests_ = functions.size() > 1;
        made_.shows_times = options_.call_depth != 0 ||
                            (options_.shows_lines && options_.condition.find("$duration") != npos);
        made_.finder =
            std::make_unique<CalleeFinder>(resolver_, callee_spec(), excluded_by(options_));
        if (options_.shows_lines)
            add_lines(functions[0].spec);
        for (size_t i = 0; i < functions.size(); i++)
            add_function(functions[i].spec, i);
        if (options_.call_depth != 0)
            add_callees(functions[0].spec);
        if (made_.shows_times && calls_.at(0).probe.sites[0].target->kind != Target::Kind::Program)
            add_switches();
        // Of two probes at one address, the one attached later runs first. So the calls go last, to
        // put a call's entry before its lines and the calls that are inlined in it.
        for (Call& call : calls_)
            add(call.section, std::move(call.probe), {Role::Call, call.function});
        for (size_t i = 0; i < made_.plan.sites.size(); i++)
            if (made_.probes[made_.plan.sites[i].probe].role == Role::Call)
                made_.roots[i] = functions_[key_of_site(made_.plan.sites[i].site)];
        return std::move(made_);
    }

private:
    struct Call {
        ScriptSection section;
        Probe probe;
        size_t function;
    };

    void add(const ScriptSection& section, Probe probe, SnoopProbe meaning) {
        probe.name = section.spec.event.empty() ? section.spec.point.function : section.spec.event;
        for (const Diagnostic& warning : probe.warnings)
            if (warned_.insert(warning.message).second)
                warn(warning);
        showing_spec(section.spec, [&] {
            made_.plan.add_probe({std::move(probe), section.spec, section.filter, section.sink});
        });
        made_.probes.push_back(meaning);
    }

    // It also notes the function that each site is in.
    Probe resolve(const Spec& given) {
        Spec spec = given;
        spec.extend = [&](SiteDraft& draft) {
            if (given.extend)
                given.extend(draft);
            if (draft.function != nullptr && !draft.site.inlined)
                functions_[key_of_site(draft.site)] = start_of(*draft.function);
        };
        Probe probe;
        showing_spec(spec, [&] { probe = resolver_.resolve(spec); });
        return probe;
    }

    static Spec callee_spec() {
        Spec spec{.point = {.at_return = true},
                  .arguments = {{.root = Root::Parameters}},
                  .reads_on_entry = true};
        add_hidden(spec, result_argument, Root::ReturnValue);
        add_hidden(spec, task_argument, Root::Task);
        add_hidden(spec, began_argument, Root::Time);
        spec.uses_breakpoints = spec.names_flags = false;
        return spec;
    }

    void add_callees(const Spec& function) {
        if (functions_.empty())
            fail(fmt::format("--calls needs debug info, and there is none for {}",
                             function.point.function),
                 "'probec doctor' says how to get the kernel's; build a program with -g");
        std::vector<CalleeSite> found;
        for (const auto& [key, start] : functions_)
            std::ranges::move(made_.finder->beneath(start, options_.call_depth),
                              std::back_inserter(found));
        if (found.size() > limits::callee_sites)
            fail(fmt::format("{} has more than {} calls to a depth of {}", function.point.function,
                             limits::callee_sites, options_.call_depth),
                 "lower --calls, or leave some out with --exclude");
        made_.plan.add_probe(
            {{.name = "callees"}, {.text = "callees"}, in_call_, ToRingBuffer{.with_entry = true}});
        made_.plan.gains_sites = true;
        made_.probes.push_back({Role::Callees});
        made_.add_callees(std::move(found));
    }

    void add_switches() {
        for (const auto& [text, role] :
             {std::pair("sched:sched_switch prev_pid", Role::SwitchOut),
              std::pair("module=vmlinux;finish_task_switch", Role::SwitchIn)})
            try {
                ScriptSection section{parse_spec(text, SpecSource::CommandLine), {}, in_call_};
                add_hidden(section.spec, task_argument, Root::Task);
                add(section, resolver_.resolve(section.spec), {role});
            } catch (const Error& error) {
                warn("time asleep is not shown: " + error.diagnostic.message,
                     "durations include it");
            }
    }

    void add_lines(const Spec& function) {
        ScriptSection section{function};
        Spec& spec = section.spec;
        showing_spec(spec, [&] {
            for (const ListedLine& line : resolver_.list_lines(spec))
                made_.source[{line.file, line.line}] = trim(line.source.value_or(""));
        });
        spec.arguments = {{.root = Root::Variables, .span = spec.point.span}};
        spec.point.every_line = true;
        inspect(spec, {});
        add_hidden(spec, task_argument, Root::Task);
        Probe probe = resolve(spec);
        probe.warnings.clear();
        probe.watches_modules = false;
        std::erase_if(probe.sites, [](const Site& site) {
            return parse_symbol_name(site.symbol).function != site.function;
        });
        if (probe.sites.empty())
            fail(fmt::format("--lines needs a call that returns, and {} is always inlined",
                             spec.point.function),
                 "snoop its caller, or probe a line with 'probec run -e'");
        for (const auto& [key, start] : functions_)
            add_inlined_lines(probe, spec, key, start);
        // Of the statements at one address, the first to run is attached last.
        std::ranges::stable_sort(probe.sites, {}, [](const Site& site) {
            return std::tuple(site.address, ~site.view, ~site.line);
        });
        add(section, std::move(probe), {Role::Lines});
    }

    // It also drops the function's bare declarations.
    void add_inlined_lines(Probe& probe, const Spec& spec, const SiteKey& key,
                           LinkedAddress start) {
        const auto is_in_function = [&](const Site& site) {
            return site.target->name == key.first && parse_symbol_name(site.symbol).function ==
                                                         parse_symbol_name(key.second).function;
        };
        if (parse_symbol_name(key.second).is_piece && key.second.find(".cold") != npos)
            return;
        for (Site& site : made_.finder->inlined_lines(start, spec)) {
            made_.source[{site.file, site.line}] =
                made_.finder->source_line(start, site.file, site.line);
            if (!site.skipped && !site.needs_breakpoint)
                probe.sites.push_back(std::move(site));
        }
        std::erase_if(probe.sites, [&](const Site& site) {
            return is_in_function(site) &&
                   made_.finder->is_bare_declaration(start, site.file, site.line);
        });
    }

    // Sets `needs_result` if the arguments or the condition use a value from the function's return.
    ScriptSection section_for(Spec spec, size_t function, bool at_return,
                              bool& needs_result) const {
        ScriptSection section{std::move(spec)};
        Spec& own = section.spec;
        own.point.at_return = true;
        own.sees_inlined_returns = false; // calls are nested by their stack pointers
        if (own.arguments.empty())
            own.arguments.push_back({.root = Root::Parameters, .span = own.point.span});
        inspect(own, {options_.depth, at_return && options_.shows_changes});
        if (function == 0 && !options_.condition.empty())
            showing_spec(
                own, [&] { section.filter.condition = add_condition(own, options_.condition); });
        needs_result = std::ranges::any_of(own.arguments, is_return_value);
        own.point.at_return = at_return;
        if (at_return)
            add_argument(own, {.name = result_argument,
                               .root = Root::ReturnValue,
                               .span = own.point.span,
                               .optional = true});
        add_hidden(own, task_argument, Root::Task);
        add_hidden(own, stack_argument, Root::Stack);
        add_hidden(own, began_argument, Root::Time);
        if (options_.call_depth != 0 && at_return)
            add_argument(
                own, {.name = result_register_argument,
                      .root = Root::Register,
                      .root_name = host_arch().find_register(host_arch().result_registers[0])->name,
                      .at_return = true,
                      .span = own.point.span,
                      .hidden = true});
        if (function == 0 && at_return && (!options_.under.empty() || made_.shows_times))
            section.filter.marks = {{Mark::Action::Nest, task_argument}};
        else if (function != 0 && !options_.under.empty())
            section.filter.marks = in_call_.marks;
        return section;
    }

    void add_function(const Spec& spec, size_t function) {
        bool needs_result = false;
        ScriptSection calls = section_for(spec, function, true, needs_result);
        Filter& filter = calls.filter;
        // If the condition tests the result of a single function, BPF drops the calls that fail it.
        // With nested calls or --lines, user space holds a call's events until its verdict arrives.
        const bool tests_result = function == 0 && needs_result && filter.condition;
        const bool holds =
            function == 0 && (options_.shows_lines || options_.call_depth != 0 ||
                              (tests_result && (nests_ || is_glob(spec.point.function))));
        calls.sink = ToRingBuffer{.with_entry = holds || !tests_result};
        filter.tests_on_entry = !holds && !tests_result;
        if (holds) {
            filter.verdict = verdict_argument;
            filter.holds_records = tests_result;
            add_hidden(calls.spec, verdict_argument, Root::Constant);
        }
        Probe returning = resolve(calls.spec);
        const auto inlined =
            static_cast<u64>(std::ranges::count_if(returning.sites, [](const Site& site) {
                return site.skipped == Reason::InlinedReturn;
            }));
        if (inlined != 0)
            std::erase_if(returning.sites, std::mem_fn(&Site::inlined));
        const bool must_return =
            needs_result || (function == 0 && (holds || !options_.under.empty()));
        if (returning.sites.empty() && must_return)
            fail(fmt::format("{} is always inlined, so its return cannot be observed",
                             spec.point.function),
                 "snoop its caller, or leave out $retval, --under, --calls and --lines");
        if (inlined != 0 && must_return)
            warn(fmt::format(
                "{} is left out where it is inlined ({}): its return cannot be observed there",
                spec.point.function, counted(inlined, "site")));
        if (!returning.sites.empty())
            calls_.push_back({std::move(calls), std::move(returning), function});
        if (inlined == 0 || must_return)
            return;
        ScriptSection entries = section_for(spec, function, false, needs_result);
        entries.spec.out_of_line = false;
        Probe entering = resolve(entries.spec);
        add(entries, std::move(entering), {Role::EntryOnly, function});
    }

    const SnoopOptions& options_;
    const Filter in_call_{.marks = {{Mark::Action::Require, task_argument}}};
    std::map<SiteKey, LinkedAddress> functions_;
    Resolver& resolver_;
    SnoopPlan made_;
    std::vector<Call> calls_;
    std::set<std::string> warned_;
    bool nests_ = false;
};

} // namespace

void SnoopPlan::add_callees(std::vector<CalleeSite> found) {
    const auto probe = static_cast<size_t>(
        std::ranges::find(probes, Role::Callees, &SnoopProbe::role) - probes.begin());
    // Of the probes at one address, an outer call's goes last, so that it runs first.
    std::ranges::stable_sort(found, {}, [](const CalleeSite& one) {
        return std::pair(one.instance != 0, ~one.instance);
    });
    std::vector<Site> sites;
    for (CalleeSite& one : found) {
        sites.push_back(std::move(one.site));
        callees[plan.sites.size() + sites.size() - 1] = std::move(one);
    }
    plan.add_sites(probe, std::move(sites));
}

Script read_functions(const SnoopOptions& options) {
    Script script;
    const auto add = [&](const std::string& text) {
        with_spec(text, [&](const Spec& spec) {
            const ProbePoint& point = spec.point;
            if (point.function.empty() || point.line || point.offset || point.at_return ||
                !point.pattern.empty() || !point.label.empty())
                fail_at(point.span, "snoop takes a function",
                        "it shows the return by itself; for any other point, use 'probec run -e'");
            // The --under function may also be listed among the functions, to give its arguments.
            if (script.sections.empty() || options.under.empty() ||
                point.function != script.sections[0].spec.point.function)
                script.sections.push_back({spec});
            else if (!spec.arguments.empty())
                script.sections[0] = {spec};
        });
    };
    if (!options.under.empty())
        add(options.under);
    std::ranges::for_each(options.functions, add);
    return script;
}

SnoopPlan plan_snoop(const SnoopOptions& options, const Script& script, Resolver& resolver) {
    return Planner(options, resolver).plan(script.sections);
}

} // namespace probec
