#include "commands/watch/watch_plan.h"

#include "commands/inspect/readings.h"
#include "common/base/report.h"
#include "common/base/text.h"

#include <fmt/core.h>

#include "commands/inspect/follow.h"
#include "probes/code/stores.h"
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
    spec.is_plain = true;
    const std::vector<ArgumentSpec> fields = std::exchange(spec.arguments, {});
    if (fields.size() != options.fields.size() || spec.point.function.empty())
        fail("a field or a glob has white space in it",
             "separate fields with commas, as in --fields a,b.c");
    spec.point.parameter_type = watched_type(options);
    inspect(spec, {.reads_again = true});
    for (size_t parameter = 0; parameter < watched_parameters; parameter++) {
        add_argument(spec, {.name = object_argument(parameter),
                            .root = Root::Typed,
                            .number = parameter,
                            .span = spec.point.span,
                            .hidden = true,
                            .optional = true});
        section.filter.marks.push_back({Mark::Action::Remember, object_argument(parameter)});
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
    section.sink = ToRingBuffer{.with_entry = true};
    return section;
}

void report_members(const WatchOptions& options, const Site& site) {
    for (const std::string& field : options.fields)
        for (const Argument& argument : site.arguments)
            if (argument.name == field_argument(0, field) && !argument.found_as.empty())
                inform(fmt::format("{} is taken to be {}", field, argument.found_as));
}

void add_field_addresses(Site& site) {
    for (const Argument& field : std::vector(site.arguments))
        if (const auto read = field.hidden ? std::nullopt : footprint_of(field))
            site.arguments.push_back(
                hidden_word(address_argument(field.name), read->address, true));
}

// Identifies a site or a store instruction: target, base and address.
using Key = std::tuple<std::string, std::string, u64>;

Key key_of(const Site& site) {
    return {site.target->name, site.attach_at.base, site.address};
}

std::vector<Site> store_sites(const SiteDraft& draft) {
    std::vector<Site> sites;
    if (draft.function != nullptr && !draft.site.skipped)
        for (const Store& store : stores_to(draft.site.arguments, *draft.function))
            sites.push_back(
                {.target = draft.site.target,
                 .function = store.symbol,
                 .symbol = store.symbol,
                 .offset = store.offset,
                 .address = store.attach_at.offset,
                 .attach_at = store.attach_at,
                 .arguments = {hidden_word(task_argument, expr::task(), false),
                               hidden_word(stored_address_argument, store.written.address, false),
                               hidden_word(stored_size_argument, expr::constant(store.written.size),
                                           false)}});
    return sites;
}

// Probes the instructions that store to the watched fields, up to twice --max-sites. A change is
// marked unsure unless its store was seen.
Probe probe_of_stores(const std::map<Key, std::vector<Site>>& by_function,
                      const WatchOptions& options) {
    Probe probe{.name = "stores to " + watched_type(options)};
    std::set<Key> taken;
    for (const auto& [function, stores] : by_function)
        for (const Site& store : stores)
            if (probe.sites.size() < 2 * options.most_sites && taken.insert(key_of(store)).second)
                probe.sites.push_back(store);
    return probe;
}

// Where a glob chooses the functions, it mostly has the callers of those that are inlined too.
void report_inlined_calls(const WatchOptions& options, const std::set<std::string>& watched,
                          Resolver& resolver) {
    for (const std::string& name : options.functions) {
        if (is_glob(name))
            continue;
        std::set<std::string> callers;
        with_spec(name + (options.file.empty() ? "" : '@' + options.file), [&](const Spec& spec) {
            for (const Site& site : resolver.resolve(spec).sites)
                if (site.inlined && !site.skipped && !watched.contains(site.symbol))
                    callers.emplace(parse_symbol_name(site.symbol).function);
        });
        if (!callers.empty())
            warn(diagnose(
                fmt::format(
                    "{} is not watched where it is inlined, in {}{}", name, *callers.begin(),
                    callers.size() > 1 ? " and " + counted(callers.size() - 1, "other function")
                                       : ""),
                fmt::format("add the callers to --functions; 'probec explain {}' lists them",
                            name)));
    }
}

} // namespace

Argument hidden_word(std::string name, Expr value, bool on_entry) {
    static const auto type =
        std::make_shared<const ValueType>(ValueType{ValueType::Kind::Integer, "u64", 8, 64});
    return {std::move(name), type, std::move(value), {}, on_entry, true};
}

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

Plan plan_watch(const WatchOptions& options, const Script& script, Resolver& resolver) {
    std::vector<PlannedProbe> probes;
    std::set<Key> taken; // functions that an earlier glob matched
    std::set<std::string> symbols;
    std::map<Key, std::vector<Site>> stores;
    for (const ScriptSection& section : script.sections)
        showing_spec(section.spec, [&] {
            Spec spec = section.spec;
            spec.extend = [&](SiteDraft& draft) {
                section.spec.extend(draft);
                stores.try_emplace(key_of(draft.site), store_sites(draft));
                if (stores.size() > options.most_sites)
                    fail(fmt::format("more than {} functions take a pointer to {}",
                                     options.most_sites, watched_type(options)),
                         "narrow them with --functions GLOB, --file FILE or -m MODULE, or raise "
                         "--max-sites");
            };
            Probe probe = resolver.resolve(spec);
            probe.watches_modules = false;
            if (spec.trigger.is_address()) {
                probe.name = watched_type(options);
                std::erase_if(probe.sites,
                              [&](const Site& site) { return !taken.insert(key_of(site)).second; });
                for (Site& site : probe.sites) {
                    add_field_addresses(site);
                    symbols.insert(site.symbol);
                }
            }
            if (probes.empty())
                report_members(options, probe.sites.at(0));
            for (const Diagnostic& warning : probe.warnings)
                warn(warning);
            probes.push_back({std::move(probe), section.spec, section.filter, section.sink});
        });
    report_inlined_calls(options, symbols, resolver);
    // At a shared address the probe attached later runs first, and an entry must precede stores.
    if (Probe probe = probe_of_stores(stores, options); !probe.sites.empty())
        probes.insert(probes.begin(), {std::move(probe), {.text = "stores"}});
    Plan plan;
    for (PlannedProbe& probe : probes)
        plan.add_probe(std::move(probe));
    inform(
        fmt::format("watching {} in {}", watched_type(options), counted(taken.size(), "function")));
    return plan;
}

} // namespace probec
