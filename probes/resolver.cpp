#include "probes/resolver.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/btf.h"
#include "common/kernel/build_tree.h"
#include "common/kernel/running.h"
#include "common/model/limits.h"
#include "common/model/payload.h"
#include "probes/code/exits.h"
#include "probes/sites/no_sites.h"
#include "probes/sites/triggers.h"
#include "probes/stored.h"

#include <fmt/core.h>

#include "common/kernel/tracefs.h"
#include "probes/alternatives.h"
#include "probes/early_sites.h"
#include "probes/locations/operand.h"
#include "probes/names/expand_macros.h"
#include "probes/site_cache.h"
#include "probes/sites/fallbacks.h"
#include <algorithm>

namespace probec {
namespace {

Catalog::Visitor collect(const Spec& spec, Describer& describer, std::vector<Site>& sites,
                         std::vector<RefusedEntry>& refused) {
    return [&](Image& image, const Candidate& candidate) {
        if (!describer.wants(image, candidate))
            return;
        if (sites.size() >= limits::sites)
            fail_at(spec.point.span, fmt::format("this has more than {} sites", limits::sites),
                    "narrow it with @FILE, module= or a longer name");
        std::ranges::move(describer.describe(image, candidate), std::back_inserter(sites));
        const Reason& reason = sites.back().skipped;
        // A glob's functions would have too many calls.
        if (candidate.kind == Candidate::Kind::Entry && !spec.is_plain &&
            !is_glob(spec.point.function) && !spec.point.offset && !spec.point.every_line &&
            (reason == Reason::Notrace || reason == Reason::Blacklisted ||
             reason == Reason::Noinstr))
            refused.push_back({sites.size() - 1, &image, candidate.position.address});
    };
}

void add_argument(Probe& probe, const std::string& name, Span span) {
    if (find_argument(probe.arguments, name) != nullptr)
        return;
    if (probe.arguments.size() == limits::arguments)
        fail_at(span, fmt::format("this makes more than {} arguments", limits::arguments),
                "name the variables that you want");
    Argument argument{.name = name, .reason = Reason::NotAVariable};
    for (const Site& site : probe.sites)
        if (const Argument* own = find_argument(site.arguments, name);
            own != nullptr && !argument.type) {
            argument.type = own->type;
            argument.hidden = own->hidden;
        }
    if (!argument.type)
        argument.type =
            std::make_shared<const ValueType>(ValueType{ValueType::Kind::Hex, "?", 8, 64});
    probe.arguments.push_back(std::move(argument));
}

// $params and $vars expand to the union of all sites' names, so argument positions never shift.
void list_arguments(Probe& probe, const Spec& spec, const Describer& describer) {
    size_t most = spec.arguments.size();
    for (const ArgumentHistory& history : describer.histories)
        most += history.names.size();
    const bool omits_pointees = spec.shows_pointees && most > limits::arguments;
    for (size_t i = 0; i < spec.arguments.size(); i++) {
        const ArgumentSpec& argument = spec.arguments[i];
        if (!argument.is_list())
            add_argument(probe, argument.name, argument.span);
        if (argument.hidden)
            probe.arguments.back().hidden = true;
        for (const std::string& name : describer.histories[i].names) {
            if (omits_pointees && is_pointee({name}))
                continue;
            const auto named = std::ranges::find(spec.arguments, name, &ArgumentSpec::name);
            if (named == spec.arguments.end() || named->is_list())
                add_argument(probe, name, argument.span);
            else if (named->root_name != name || !named->steps.empty())
                fail_at(named->span, fmt::format("'{}' is also the name of a variable here", name),
                        "give this argument another, as in NAME=...");
        }
    }
}

void align(std::vector<Site>& sites, const Probe& probe, const Spec& spec) {
    for (Site& site : sites) {
        std::vector<Argument> aligned;
        for (const Argument& expected : probe.arguments) {
            const Argument* own = find_argument(site.arguments, expected.name);
            aligned.push_back(own != nullptr ? *own : expected);
            if (!aligned.back().type)
                aligned.back().type = expected.type;
            aligned.back().hidden = expected.hidden || (own == nullptr && is_pointee(expected));
            aligned.back().own_order =
                own != nullptr ? static_cast<size_t>(own - site.arguments.data()) : 0;
        }
        site.arguments = std::move(aligned);
        if (payload_layout(site).size > limits::payload_bytes)
            fail_at(spec.point.span,
                    fmt::format("the arguments take more than {} bytes", limits::payload_bytes),
                    "ask for fewer strings and structs, or lower --string-size");
    }
    std::ranges::stable_sort(sites, {}, [](const Site& site) {
        return std::tie(site.target->name, site.attach_at.base, site.address);
    });
}

// The sites that will be probed or, if every site is skipped, all of them.
std::vector<const Site*> live_sites(const Probe& probe) {
    std::vector<const Site*> live;
    const bool all_skipped =
        std::ranges::none_of(probe.sites, [](const Site& site) { return !site.skipped; });
    for (const Site& site : probe.sites)
        if (all_skipped || !site.skipped)
            live.push_back(&site);
    return live;
}

struct Shortfall {
    size_t missing = 0;
    std::string commonest_reason;
};

Shortfall shortfall_of(const std::vector<const Site*>& sites, const std::string& name) {
    Shortfall shortfall;
    std::map<std::string, size_t> reasons;
    size_t most = 0;
    for (const Site* site : sites) {
        const Argument& argument = *find_argument(site->arguments, name);
        if (argument.location)
            continue;
        shortfall.missing++;
        if (const std::string text = argument.reason.text(); ++reasons[text] > most) {
            most = reasons[text];
            shortfall.commonest_reason = text;
        }
    }
    return shortfall;
}

void warn_of_gaps(Probe& probe, const Spec& spec, const std::vector<const Site*>& sites) {
    const bool lists_are_optional = std::ranges::any_of(
        spec.arguments, [](const ArgumentSpec& one) { return one.is_list() && one.optional; });
    std::vector<std::string> gaps;
    for (const Argument& argument : probe.arguments) {
        const auto named = std::ranges::find(spec.arguments, argument.name, &ArgumentSpec::name);
        const bool is_named = named != spec.arguments.end();
        if (const size_t missing = shortfall_of(sites, argument.name).missing;
            missing != 0 && (!spec.is_probe || missing != sites.size()) &&
            (is_named ? !named->optional
                      : !lists_are_optional && !argument.hidden && !is_pointee(argument)))
            gaps.push_back(fmt::format("'{}' at {}", argument.name, missing));
    }
    if (!gaps.empty())
        probe.warnings.push_back(
            diagnose(fmt::format("{}: unavailable: {} of {}; 'probec explain' says why", probe.name,
                                 join(gaps, ", "), counted(sites.size(), "site"))));
}

void warn_of_foreign_statics(Probe& probe, const Spec& spec, const Describer& describer) {
    for (size_t i = 0; i < spec.arguments.size(); i++)
        if (const auto& foreign = describer.histories[i].foreign) {
            Diagnostic& warning = probe.warnings.emplace_back(
                diagnose_at(foreign->span,
                            fmt::format("{} has no variable '{}', so this is the static of {}",
                                        foreign->function, foreign->name, foreign->file),
                            "in scope there: " + (foreign->in_scope.empty()
                                                      ? "no parameter or local"
                                                      : join_some(foreign->in_scope, 20))));
            warning.notes.push_back(
                fmt::format("if you mean the static, write {}@{}", foreign->name, foreign->file));
        }
}

void warn_of_images(Probe& probe, const Catalog& catalog, const CatalogReport& report) {
    if (!report.without_dwarf.empty())
        probe.warnings.push_back(diagnose(
            fmt::format(
                "{}: there is no debug info for {}, so calls that were inlined are not seen",
                probe.name, join_some(report.without_dwarf, 3)),
            catalog.debug_hint(*report.first_image)));
}

std::string event_name(const Spec& spec) {
    std::string name = !spec.event.empty() ? spec.event : spec.point.function;
    if (name.empty())
        name = spec.point.usdt;
    if (name.empty())
        name = base_name(spec.text.substr(spec.point.span.begin, spec.point.span.size));
    return spec.point.at_return ? name + "__return" : name;
}

} // namespace

ResolverOptions with_build_tree(ResolverOptions options) {
    if (options.kernel.empty())
        options.kernel = build_tree_image();
    return options;
}

Resolver::Resolver(const ResolverOptions& options)
    : options_(options), catalog_(std::make_unique<Catalog>(options_)),
      running_types_(std::make_unique<NamedTypes>(std::bind_front(&Resolver::kernel_type, this))),
      string_bytes_(options.string_bytes != 0 ? options.string_bytes
                                              : limits::default_string_bytes) {}

Resolver::~Resolver() = default;

const StoredKernel* Resolver::stored_kernel() {
    if (!options_.stored)
        return nullptr;
    const std::string id =
        options_.kernel.empty() ? kernel_build_id() : catalog_->kernel().target()->build_id;
    const auto found = std::ranges::find_if(options_.stored->kernels, [&](const StoredKernel& one) {
        return one.target.build_id == id;
    });
    return found != options_.stored->kernels.end() && !id.empty() ? &*found : nullptr;
}

// Stored sites still apply after --if, --count or --hist, unless those add hidden arguments.
const Probe* Resolver::stored_probe(const Spec& spec) {
    const StoredSites* stored = options_.stored.get();
    if (stored == nullptr || options_.string_bytes != 0 || stored->program != options_.program ||
        stored->module != options_.module ||
        std::ranges::any_of(spec.arguments, [](const ArgumentSpec& one) {
            return one.hidden && !one.names_constant;
        }))
        return nullptr;
    const bool in_program = probes_a_program(spec, options_);
    if (!in_program && stored_kernel() == nullptr)
        return nullptr;
    const auto& probes = in_program ? stored->in_programs : stored_kernel()->probes;
    const auto found = probes.find(spec.text.substr(0, spec.own_size));
    return found != probes.end() ? &found->second : nullptr;
}

// Rebinds a stored probe. A program's sites go to the file that traced processes map by that name.
Probe Resolver::revive(const Probe& stored, const Spec& spec) {
    Probe probe = stored;
    probe.has_glob = spec.point.names_several();
    if (!probes_a_program(spec, options_) || probe.sites.empty())
        return probe;
    Spec named = spec;
    Target target = *probe.sites.at(0).target;
    named.program = target.name = real_path(
        find_user_file(target.name, options_.traced.value_or(Traced{})).value_or(target.name));
    const auto shared = std::make_shared<const Target>(target);
    Image* image =
        spec.point.at_return && is_file(target.name) ? catalog_->image_for(named) : nullptr;
    for (Site& site : probe.sites) {
        site.target = shared;
        if (image != nullptr && image->target()->build_id == target.build_id && !site.skipped &&
            !site.inlined)
            find_program_exits(site, *image, spec.is_forced);
    }
    return probe;
}

Spec Resolver::with_labels(Spec spec) {
    const auto convert = [&](ProbePoint& point, Trigger& trigger) {
        const auto parts = split(trigger.name, ':');
        if (!trigger.is_tracepoint() || !trigger.records ||
            !std::ranges::all_of(parts, is_identifier) || has_tracepoint(trigger.name))
            return;
        Spec labelled = spec;
        labelled.trigger = {};
        labelled.point = {
            .function = std::string(parts[0]), .label = std::string(parts[1]), .span = point.span};
        if ((probes_a_program(labelled, options_) || !has_tracepoint(labelled.point.function)) &&
            (stored_probe(labelled) != nullptr || catalog_->may_have_function(labelled))) {
            point = labelled.point;
            trigger = {};
        }
    };
    convert(spec.point, spec.trigger);
    for (OtherPoint& other : spec.other_points)
        convert(other.point, other.trigger);
    return spec;
}

void Resolver::expect(const Spec& spec) {
    if (is_identifier(spec.point.function) && !probes_a_program(spec, options_))
        catalog_->expected_functions.insert(spec.point.function);
}

Probe Resolver::resolve(const Spec& written) {
    const Progress progress("resolving");
    Probe probe = stored_or_afresh(with_labels(written));
    if (options_.traced)
        prepare_early_sites(
            probe, [&] { return has_kernel_btf() || catalog_->kernel().dwarf() != nullptr; });
    return probe;
}

Probe Resolver::stored_or_afresh(const Spec& spec) {
    const Probe* found = stored_probe(spec);
    const auto stored = found != nullptr ? std::optional(revive(*found, spec)) : std::nullopt;
    std::string difference = stored && options_.traced ? stale_part(*stored) : "";
    if (stored && difference.empty())
        return *stored;
    if (options_.stored && !probes_a_program(spec, options_) && stored_kernel() == nullptr &&
        !options_.stored->kernels.empty())
        difference =
            fmt::format("{}, and this is {}", describe_kernels(*options_.stored),
                        describe_kernel(kernel_release(), catalog_->kernel().target()->build_id));
    if (difference.empty() || !spec.trigger.is_address())
        return options_.uses_cache
                   ? cached_probe(spec, options_, *catalog_, [&] { return resolve_afresh(spec); })
                   : resolve_afresh(spec);
    try {
        Probe fresh = resolve_afresh(spec);
        if (loses_sites(*options_.stored, spec.text.substr(0, spec.own_size), fresh))
            fail_at(spec.point.span, "there is no debug info to find its inlined calls",
                    catalog_->debug_hint(catalog_->kernel()));
        inform(fmt::format("{}: resolved afresh: the object has sites for {}", fresh.name,
                           difference));
        return fresh;
    } catch (Error& error) {
        Diagnostic refusal = error.diagnostic;
        refusal.message = "the object was resolved for " + difference;
        refusal.notes.insert(refusal.notes.begin(),
                             "it cannot be resolved here: " + error.diagnostic.message);
        refusal.notes.emplace_back("or compile it again with --resolve, for this build too");
        throw Error(refusal);
    }
}

Probe Resolver::resolve_afresh(const Spec& spec) {
    std::optional<Probe> probe;
    at_first_point(spec, [&](const Spec& one, size_t index) {
        probe.emplace(resolve_with_macros(one)).alternative = index;
    });
    if (probe)
        return std::move(*probe);
    const std::string name =
        spec.trigger.is_address() || !spec.event.empty() ? event_name(spec) : spec.trigger.name;
    inform(fmt::format("{}: left out, since its point is optional and does not exist", name));
    return {.name = name};
}

Spec Resolver::with_macros_expanded(const Spec& spec) {
    return expand_macros(spec, *scope_of_point(spec), catalog_->names(), options_);
}

Probe Resolver::resolve_with_macros(const Spec& spec) {
    try {
        return resolve_point(spec);
    } catch (const NeedsMacros&) {
        return resolve_point(with_macros_expanded(spec));
    }
}

Probe Resolver::resolve_point(const Spec& spec) {
    if (!spec.trigger.is_address()) {
        Probe probe = resolve_trigger(spec, {*running_types_, *catalog_, string_bytes_});
        probe.name = spec.event.empty() ? probe.name : spec.event;
        return probe;
    }
    Probe probe{.name = event_name(spec), .warnings = spec.warnings, .group = spec.group};
    Describer describer(spec, string_bytes_, catalog_->names());
    std::vector<RefusedEntry> refused;
    const CatalogReport report =
        catalog_->search(spec, collect(spec, describer, probe.sites, refused));
    use_fallbacks(probe, refused);
    if (probe.sites.empty() && report.search.name_exists && !spec.point.parameter_type.empty())
        fail(fmt::format("no function that matches '{}' takes a pointer to {}", spec.point.function,
                         spec.point.parameter_type),
             "check the struct's name, or widen the glob; inlined calls do not count");
    if (describer.warning)
        probe.warnings.push_back(*describer.warning);
    std::ranges::move(describer.expression_warnings, std::back_inserter(probe.warnings));
    if (probe.sites.empty())
        fail_for_point(*catalog_, spec, report);
    probe.has_glob = spec.point.names_several();
    probe.watches_modules = report.watches_modules;
    probe.lacks_debug_info = !report.without_dwarf.empty();
    list_arguments(probe, spec, describer);
    align(probe.sites, probe, spec);

    const std::vector<const Site*> live = live_sites(probe);
    // A module without DWARF gets its BTF only as it loads.
    const bool awaits_btf = !report.not_loaded.empty() && !report.without_dwarf.empty();
    for (size_t i = 0; i < spec.arguments.size(); i++) {
        if (spec.arguments[i].is_list() || spec.arguments[i].optional || awaits_btf)
            continue;
        const Shortfall shortfall = shortfall_of(live, spec.arguments[i].name);
        if (shortfall.missing == live.size() &&
            (!live[0]->skipped || !describer.histories[i].exists))
            try {
                fail_for_argument(*catalog_, spec, i, describer.histories[i],
                                  shortfall.commonest_reason);
            } catch (const Error& error) {
                if (!spec.is_probe || !describer.histories[i].exists)
                    throw;
                probe.warnings.push_back(
                    error.diagnostic); // the rest of the body may still be of use
            }
    }
    if (!awaits_btf)
        warn_of_gaps(probe, spec, live);
    if (!spec.point.member.empty())
        probe.warnings.push_back(
            diagnose(fmt::format("{}: stores through a pointer to the member, or by memcpy() and "
                                 "the like, are not found",
                                 probe.name),
                     "'probec watch --writes' sees every write to one object"));
    warn_of_foreign_statics(probe, spec, describer);
    warn_of_images(probe, *catalog_, report);
    return probe;
}

std::vector<Site> Resolver::resolve_in_module(const Spec& spec, const Probe& probe,
                                              const std::string& module) {
    std::vector<Site> sites;
    if (probe.alternative != 0 && probe.alternative <= spec.other_points.size())
        return resolve_in_module(alternative_of(spec, probe.alternative), probe, module);
    if (const Probe* stored = stored_probe(spec))
        std::ranges::copy_if(stored->sites, std::back_inserter(sites),
                             [&, id = module_build_id(module)](const Site& site) {
                                 return site.target->name == module && site.target->build_id == id;
                             });
    if (!sites.empty())
        return without_init_code(std::move(sites));
    Describer describer(spec, string_bytes_, catalog_->names());
    try {
        std::vector<RefusedEntry> refused;
        catalog_->search_loaded(spec, module, collect(spec, describer, sites, refused));
    } catch (const NeedsMacros&) {
        return resolve_in_module(with_macros_expanded(spec), probe, module);
    }
    align(sites, probe, spec);
    return without_init_code(std::move(sites));
}

std::shared_ptr<const Target> Resolver::kernel() {
    const StoredKernel* stored = stored_kernel();
    return stored != nullptr ? std::make_shared<const Target>(stored->target)
                             : catalog_->kernel().target();
}

std::optional<u64> Resolver::kernel_symbol(const std::string& name) {
    if (const StoredKernel* stored = stored_kernel())
        return stored->symbols.contains(name) ? std::optional(stored->symbols.at(name))
                                              : std::nullopt;
    const auto look_up = [&] {
        const auto found = catalog_->kernel().symbols().named(name);
        return found.empty() ? std::nullopt : std::optional(found[0]->address);
    };
    return options_.uses_cache ? cached_symbol(name, *catalog_, look_up) : look_up();
}

} // namespace probec
