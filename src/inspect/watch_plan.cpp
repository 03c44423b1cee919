#include "inspect/watch_plan.h"

#include "base/report.h"
#include "base/text.h"
#include "inspect/readings.h"
#include "kernel/tracefs.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace probec {
namespace {

using Root = ArgumentSpec::Root;

// Each field is written as a member of `p`, so that a diagnostic can point at it.
ScriptSection section_for(const WatchOptions& options, const std::string& glob) {
    std::string text =
        "inlines=no;" + glob + (options.file.empty() ? "" : '@' + options.file) + "%return";
    for (const std::string& field : options.fields)
        text += " p->" + field;
    ScriptSection section;
    with_spec(text, [&](const Spec& spec) { section.spec = spec; });
    Spec& spec = section.spec;
    const std::vector<ArgumentSpec> fields = std::exchange(spec.arguments, {});
    if (fields.size() != options.fields.size() || spec.point.function.empty())
        fail("a field or a glob has white space in it",
             "separate fields with commas, as in --fields a,b.c");
    spec.inspection = Inspection{.reads_again = true,
                                 .parameter_type = watched_type(options),
                                 .most_sites = options.most_sites};
    for (size_t parameter = 0; parameter < watched_parameters; parameter++) {
        add_argument(spec, {.name = object_argument(parameter),
                            .root = Root::Typed,
                            .number = parameter,
                            .span = spec.point.span,
                            .hidden = true,
                            .optional = true});
        section.treatment.marks.push_back({Mark::Action::Remember, object_argument(parameter)});
        for (size_t i = 0; i < fields.size(); i++) {
            ArgumentSpec field = fields[i];
            field.name = field_argument(parameter, options.fields[i]);
            field.root = Root::Typed;
            field.number = parameter;
            field.optional = parameter != 0;
            field.searches_members = true;
            add_argument(spec, field);
        }
    }
    add_hidden(spec, task_argument, Root::Task);
    add_hidden(spec, began_argument, Root::Time);
    section.treatment.announces = true;
    return section;
}

void report_members(const WatchOptions& options, const Site& site) {
    for (const std::string& field : options.fields)
        for (const Argument& argument : site.arguments)
            if (argument.name == field_argument(0, field) && !argument.found_as.empty())
                inform(fmt::format("{} is taken to be {}", field, argument.found_as));
}

} // namespace

std::string object_argument(size_t parameter) {
    return fmt::format("(object {})", parameter);
}

std::string field_argument(size_t parameter, const std::string& field) {
    return fmt::format("{}:{}", parameter, field);
}

std::string watched_type(const WatchOptions& options) {
    const auto parts = words(options.structure);
    return fmt::format("struct {}", parts.empty() ? "" : parts.back());
}

Script read_watch(const WatchOptions& options, const ResolverOptions& target) {
    Script script;
    for (const std::string& glob :
         options.functions.empty() ? std::vector<std::string>{"*"} : options.functions)
        script.sections.push_back(section_for(options, glob));
    if (!target.program.empty())
        return script;
    for (const char* tracepoint : {"kmem:kfree", "kmem:kmem_cache_free"})
        with_spec(fmt::format("{} {}", tracepoint, freed_argument), [&](const Spec& spec) {
            script.sections.push_back(
                {spec, {}, {.marks = {{Mark::Action::Forget, freed_argument}}}});
        });
    return script;
}

Plan plan_watch(const WatchOptions& options, Script& script, Resolver& resolver) {
    Plan plan;
    std::set<std::pair<std::string, std::string>> taken; // by another glob
    for (const ScriptSection& section : script.sections)
        showing_spec(section.spec, [&] {
            Probe probe = resolver.resolve(section.spec);
            probe.watches_modules = false;
            if (section.spec.inspection) {
                probe.name = watched_type(options);
                std::erase_if(probe.sites, [&](const Site& site) {
                    return !taken
                                .emplace(site.target->name,
                                         fmt::format("{} {}", site.place.base, site.address))
                                .second;
                });
                if (taken.size() > options.most_sites)
                    fail_for_many_functions(section.spec);
            }
            if (plan.probes.empty())
                report_members(options, probe.sites.at(0));
            for (const Diagnostic& warning : probe.warnings)
                warn(warning);
            plan.add_probe({std::move(probe), section.spec.text, "", {}, section.treatment});
        });
    inform(
        fmt::format("watching {} in {}", watched_type(options), counted(taken.size(), "function")));
    return plan;
}

} // namespace probec
