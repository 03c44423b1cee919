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
                                 .finds_stores = true,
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

Argument hidden_word(std::string name, Expr value, bool on_entry) {
    static const auto type =
        std::make_shared<const ValueType>(ValueType{ValueType::Kind::Integer, "u64", 8, 64});
    return {std::move(name), type, std::move(value), "", on_entry, true};
}

void add_field_addresses(Site& site) {
    for (const Argument& field : std::vector(site.arguments))
        if (const auto read = field.hidden ? std::nullopt : footprint_of(field))
            site.arguments.push_back(
                hidden_word(address_argument(field.name), read->address, true));
}

// A change is sure only if the store that made it was seen. Those past the limit are not probed.
Probe probe_of_stores(const std::vector<PlannedProbe>& probes, const WatchOptions& options) {
    Probe probe{.name = "stores to " + watched_type(options)};
    std::set<std::tuple<std::string, std::string, u64>> taken;
    for (const PlannedProbe& planned : probes)
        for (const Site& site : planned.probe.sites)
            for (const Store& store : site.stores)
                if (site.skipped.empty() && probe.sites.size() < 2 * options.most_sites &&
                    taken.emplace(site.target->name, store.place.base, store.place.offset).second)
                    probe.sites.push_back(
                        {.target = site.target,
                         .function = store.symbol,
                         .symbol = store.symbol,
                         .offset = store.offset,
                         .place = store.place,
                         .arguments = {
                             hidden_word(task_argument, expr::task(), false),
                             hidden_word(stored_address_argument, store.written.address, false),
                             hidden_word(stored_size_argument, expr::constant(store.written.size),
                                         false)}});
    return probe;
}

} // namespace

std::string address_argument(const std::string& field) {
    return '&' + field;
}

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
    std::vector<PlannedProbe> probes;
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
                std::ranges::for_each(probe.sites, add_field_addresses);
            }
            if (probes.empty())
                report_members(options, probe.sites.at(0));
            for (const Diagnostic& warning : probe.warnings)
                warn(warning);
            probes.push_back({std::move(probe), section.spec.text, "", {}, section.treatment});
        });
    // Of two probes at one address the later runs first, and a call's entry is before its stores.
    if (Probe stores = probe_of_stores(probes, options); !stores.sites.empty()) {
        script.sections.insert(script.sections.begin(), script.sections[0]);
        probes.insert(probes.begin(), {std::move(stores), "stores"});
    }
    Plan plan;
    for (PlannedProbe& probe : probes)
        plan.add_probe(std::move(probe));
    inform(
        fmt::format("watching {} in {}", watched_type(options), counted(taken.size(), "function")));
    return plan;
}

} // namespace probec
