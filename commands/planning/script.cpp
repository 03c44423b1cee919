#include "commands/planning/script.h"

#include "commands/planning/compile_source.h"
#include "commands/planning/program_choices.h"
#include "commands/planning/signature_check.h"
#include "commands/tracing/script_records.h"
#include "common/base/file.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "compiler/object/source_map.h"
#include "probes/sites/no_sites.h"

#include "commands/planning/patch_script.h"
#include "compiler/patch/diff.h"
#include "prologue/condition.h"
#include <elf.h>
#include <fmt/core.h>
#include <set>

namespace probec {
namespace {

// Maps a diagnostic's span in a spec to its line and column in the script's source.
class Locator {
public:
    Locator(const Script& script, const std::optional<Handler>& handler, const std::string& spec)
        : script_(script), handler_(handler), spec_(spec) {}

    [[nodiscard]] Diagnostic located(Diagnostic diagnostic,
                                     const std::string* parameter = nullptr) const {
        if (!diagnostic.span && parameter == nullptr)
            return diagnostic;
        // Text that --if, --count and --hist append to a spec has no position in the script.
        if (!handler_ ||
            (parameter == nullptr && diagnostic.span->begin > handler_->section.size())) {
            diagnostic.position = position_in_text(spec_, diagnostic.span.value_or(Span{}));
            return diagnostic;
        }
        Handler handler = *handler_;
        const bool in_script = !script_.source.empty() && (handler.file == script_.path ||
                                                           same_file(handler.file, script_.path));
        const std::string other =
            in_script || !is_file(handler.file) ? "" : try_read_file(handler.file).value_or("");
        if (handler.file.empty() || in_script)
            handler.file = script_.path;
        // The user did not write the arguments of a PROBE.
        if (handler.point_size && diagnostic.span &&
            diagnostic.span->begin >= *handler.point_size) {
            diagnostic.position = {handler.file, handler.line};
            return diagnostic;
        }
        const SourceMap map(handler, in_script ? script_.source : other);
        diagnostic.position = parameter != nullptr
                                  ? map.position_of_parameter(*parameter)
                                  : map.position_in_section(diagnostic.span.value_or(Span{}));
        return diagnostic;
    }

    template <typename Step>
    auto around(const Step& step) const {
        try {
            return step();
        } catch (const Error& error) {
            throw Error(located(error.diagnostic));
        }
    }

private:
    const Script& script_;
    const std::optional<Handler>& handler_;
    const std::string& spec_;
};

void add_section(Script& script, const std::string& text, std::optional<Handler> handler) {
    Spec spec = Locator(script, handler, text).around([&] {
        return parse_spec(text, !handler              ? SpecSource::CommandLine
                                : handler->point_size ? SpecSource::Probe
                                                      : SpecSource::Section);
    });
    if (!handler && !spec.point.member.empty() && spec.arguments.empty())
        for (const char* name : {"object", "old", "new"})
            add_argument(
                spec, {.name = name, .root_name = name, .span = spec.point.span, .optional = true});
    if (!handler && !spec.point.usdt.empty() && spec.arguments.empty())
        add_argument(spec, {.root = ArgumentSpec::Root::Parameters, .span = spec.point.span});
    spec.handler_reads_memory = handler && handler->reads_memory;
    script.sections.push_back({std::move(spec), std::move(handler)});
}

void apply_options(ScriptSection& section, const ScriptOptions& options) {
    if (!options.condition.empty())
        section.filter.condition = add_condition(section.spec, options.condition);
    std::vector<Term> groups;
    for (const std::string& list : options.groups)
        std::ranges::move(add_terms(section.spec, "--by", list), std::back_inserter(groups));
    if (groups.size() > limits::groups)
        fail_at(groups.back().span,
                fmt::format("--by takes at most {} expressions", limits::groups),
                "leave some out, or use a map in a script");
    std::vector<Tally> tallies;
    tallies.reserve(options.tallies.size());
    for (const auto& [kind, text] : options.tallies)
        tallies.push_back({kind, add_term(section.spec, option_of(kind), text), groups});
    if (tallies.empty() && !groups.empty())
        tallies.push_back({.groups = groups});
    if (!tallies.empty())
        section.sink = ToTallies{std::move(tallies)};
}

// BTF has a type only if a global or a function's signature leads to it.
std::string event_type_carriers(const ScriptOptions& options) {
    std::string text;
    for (const std::string& named : options.event_types) {
        const std::string type = parse_event_type(named).type;
        if (!std::ranges::all_of(words(type), is_identifier) || type.empty())
            fail(fmt::format("--event-type {}: this is not a type's name", named),
                 "write it as in 'struct event'");
        text += fmt::format("\n#line 1 \"--event-type\"\n{}{} *probec_event_type_{} "
                            "__attribute__((section(\".probec.records\")));",
                            words(type).size() == 1 && !type.ends_with("_t") ? "struct " : "", type,
                            text.size());
    }
    return text;
}

std::vector<u8> compile_input(Script& script, std::string text, ScriptOptions options) {
    if (trim(text).empty() && options.input == "-")
        fail("standard input is empty", "pipe in a script, or a patch that adds statements");
    script.source = std::move(text);
    if (!options.is_only_compiled)
        script.search = std::make_shared<EarlySearch>(script.source, options.resolver);
    ProbeScopes scopes(target_for(script, options.resolver), script.source);
    if (is_patch(options.input, script.source)) {
        PatchScript made = timed("place", [&] {
            return script_for_patch(script.path, script.source, options, scopes.resolver());
        });
        script.source = std::move(made.source);
        std::ranges::move(made.clang_options,
                          std::back_inserter(options.resolver.compiler.clang_options));
    }
    return timed("compile", [&] {
        return compile_source(script.source + event_type_carriers(options), options, &scopes);
    });
}

void add_condition_warnings(Probe& probe, const Condition& condition) {
    for (const Site& site : probe.sites)
        if (!site.skipped)
            compile_condition(condition, site, payload_layout(site), probe.warnings);
}

// The programs in libbpf's sections that have no target here.
std::vector<std::string> programs_without_target(const Script& script, Resolver& resolver) {
    std::vector<std::string> names;
    for (const ScriptSection& section : script.sections)
        try {
            if (section.handler && !section.spec.trigger.records)
                resolver.resolve(section.spec);
        } catch (const MissingPoint&) {
            names.push_back(section.handler->name);
        }
    return names;
}

// libbpf's scripts have programs for several kernels, so all that lack a target are named at once.
Probe resolve_section(const Script& script, const ScriptSection& section, const Spec& spec,
                      Resolver& resolver) {
    try {
        return resolver.resolve(spec);
    } catch (MissingPoint& missing) {
        if (section.handler && !spec.trigger.records)
            missing.diagnostic.notes.insert(
                missing.diagnostic.notes.end(),
                {fmt::format("give it one with --attach {}=POINT", section.handler->name),
                 fmt::format("or leave out all that have none, with --skip {}",
                             join(programs_without_target(script, resolver), ","))});
        throw;
    }
}

} // namespace

Script read_script(const ScriptOptions& options) {
    Script script{script_name(options.input)};
    if (!options.input.empty()) {
        std::string contents = read_input(options.input);
        std::vector<u8> object(contents.begin(), contents.end());
        if (!contents.starts_with(ELFMAG)) {
            object = compile_input(script, as_source(script.path, std::move(contents)), options);
        }
        const BpfObject& read = script.object.emplace(read_object(script.path, std::move(object)));
        for (const Handler& handler : chosen_handlers(read, options.programs))
            add_section(script, handler.section, handler);
    }
    for (const std::string& text : options.specs)
        add_section(script, text, std::nullopt);
    for (ScriptSection& section : script.sections) {
        if (section.spec.is_probe &&
            (options.to_ftrace ||
             (options.specs.empty() && !(options.tallies.empty() && options.groups.empty()))))
            fail(fmt::format("{} does not apply to a PROBE",
                             options.to_ftrace ? "--ftrace" : "counting"),
                 "use a section with arguments, or a spec after -e");
        if (options.to_ftrace)
            section.sink = ToFtrace{};
        section.filter.admits_most_tasks = options.for_all_tasks;
        section.spec.keeps_classes |= options.keeps_classes;
        if (options.sample_period > 1 && (options.specs.empty() || !section.handler))
            section.filter.sampling = Sampling{options.sample_period};
        if (section.spec.trigger.records && (options.specs.empty() || !section.handler))
            Locator(script, section.handler, section.spec.text).around([&] {
                apply_options(section, options);
            });
        section.spec.shows_pointees =
            !section.handler && std::holds_alternative<ToRingBuffer>(section.sink);
    }
    for (const std::string& text : options.triggers) {
        add_section(script, text, std::nullopt);
        script.sections.back().sink = ToRingBuffer{.is_trigger = true};
    }
    return script;
}

ResolverOptions target_for(const Script& script, ResolverOptions options) {
    options.stored = script.object ? script.object->sites : nullptr;
    if (script.search)
        options.await_cache = std::bind_front(&EarlySearch::wait, script.search);
    if (options.stored && options.program.empty() && options.module.empty()) {
        options.program = options.stored->program;
        options.module = options.stored->module;
    }
    return options;
}

Plan plan_script(const Script& script, Resolver& resolver) {
    Plan plan;
    add_script(plan, script, resolver);
    return plan;
}

void add_script(Plan& plan, const Script& script, Resolver& resolver) {
    if (script.sections.empty())
        fail(fmt::format("'{}' has no handler", script.path),
             "put a section before a function, as in SEC(\"read=vfs_read count\")");
    std::vector<PlannedProbe> probes;
    for (const ScriptSection& section : script.sections)
        resolver.expect(section.spec);
    for (const ScriptSection& section : script.sections) {
        const Timer timer("resolve");
        const Locator locator(script, section.handler, section.spec.text);
        const Spec spec = locator.around([&] { return resolver.with_labels(section.spec); });
        PlannedProbe& planned = probes.emplace_back(PlannedProbe{
            locator.around([&] { return resolve_section(script, section, spec, resolver); }), spec,
            section.filter, section.sink});
        if (planned.filter.sampling)
            planned.filter.sampling->counter =
                static_cast<u32>(plan.probes.size() + probes.size() - 1);
        if (section.filter.condition)
            locator.around(
                [&] { add_condition_warnings(planned.probe, *section.filter.condition); });
        if (section.handler) {
            planned.object = script.bpf_object();
            planned.handler = section.handler->name;
            planned.signature = section.handler->signature;
            planned.signature.uses_context &=
                !section.spec.is_probe; // it passes that on only for the cookie
            for (const ParameterProblem& problem :
                 check_signature(*section.handler, planned.probe)) {
                const Diagnostic diagnostic =
                    locator.located(problem.diagnostic, &problem.parameter);
                if (problem.is_error)
                    throw Error(diagnostic);
                warn(diagnostic);
            }
        }
        std::set<std::pair<std::string, size_t>> said; // each site may give the same warning
        for (const Diagnostic& warning : planned.probe.warnings)
            if (said.emplace(warning.message, warning.span.value_or(Span{}).begin).second)
                warn(locator.located(warning));
    }
    if (script.search)
        script.search->stop();
    const Timer timer("generate");
    for (size_t i = 0; i < probes.size(); i++)
        Locator(script, script.sections[i].handler, script.sections[i].spec.text).around([&] {
            plan.add_probe(std::move(probes[i]));
        });
}

void showing_spec(const Spec& spec, const std::function<void()>& step) {
    Locator({}, std::nullopt, spec.text).around(step);
}

void with_spec(const std::string& text, const std::function<void(const Spec&)>& use) {
    Locator({}, std::nullopt, text).around([&] { use(parse_spec(text, SpecSource::CommandLine)); });
}

} // namespace probec
