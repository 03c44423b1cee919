#include "loader/loader.h"

#include "common/base/interrupt.h"
#include "common/base/reader.h"
#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/facts.h"
#include "common/kernel/running.h"
#include "loader/attach/teardown.h"
#include "loader/programs.h"
#include "loader/verifier.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include "loader/attach/refusal.h"
#include "loader/runtime_sizes.h"
#include <algorithm>
#include <ranges>

namespace probec {
namespace {

[[noreturn]] void fail_for_setting(const Setting& setting,
                                   const std::deque<ScriptObject>& scripts) {
    std::vector<std::string> globals;
    for (const ScriptObject& script : scripts)
        std::ranges::move(global_names(script.loaded()), std::back_inserter(globals));
    fail(fmt::format("--set {}: there is no such global or map", setting.name),
         globals.empty() ? "define it in a script" : "the globals are " + join_some(globals, 20));
}

std::deque<ScriptObject> load_scripts(const Plan& plan, const LoaderOptions& options) {
    capture_libbpf_messages(options.verbose);
    std::deque<ScriptObject> scripts;
    for (const BpfObject* object : plan.objects())
        scripts.emplace_back(*object, plan, options.pin_directory, options.settings);
    for (const Setting& setting : options.settings)
        if (std::ranges::none_of(scripts, [&](const ScriptObject& script) {
                return script.settings_used().contains(setting.name);
            }))
            fail_for_setting(setting, scripts);
    return scripts;
}

// The module whose unloading detaches a site. One that the kernel arms at each load stays.
std::string holder_of(const Site& site) {
    return site.awaits_module ? "" : site.target->name;
}

} // namespace

Loader::Loader(const Plan& plan, std::span<const AttachPoint> points, const LoaderOptions& options)
    : plan_(plan), verbose_(options.verbose), scripts_(load_scripts(plan, options)),
      sizes_(runtime_options(plan, points, options, addresses_)), runtime_(sizes_) {
    types_.try_emplace(nullptr, Bytes{});
    for (const ScriptObject& script : scripts_) {
        types_.try_emplace(&script.source(), script.loaded().loaded_types());
        fill_tail_call_tables(script);
    }
}

Loader::~Loader() {
    try {
        disarm_all(false);
    } catch (const std::bad_alloc&) {
        armed_.clear();
    }
}

// libbpf filled the script's PROG_ARRAY maps with the stubs of bpf_object.h. This replaces each
// stub with the real handler.
void Loader::fill_tail_call_tables(const ScriptObject& script) {
    for (const Map& table : script.maps()) {
        if (table.type != BPF_MAP_TYPE_PROG_ARRAY)
            continue;
        std::map<u32, const PlannedSite*> by_stand_in;
        for (const PlannedSite& planned : plan_.sites)
            if (const std::string& name = plan_.probes[planned.probe].handler;
                plan_.probes[planned.probe].object == &script.source())
                by_stand_in[program_info(bpf_program__fd(script.loaded().program(name.c_str())))
                                .id] = &planned;
        for_each_entry(table, [&](Bytes key, Bytes value) {
            const auto found = by_stand_in.find(Reader(value, "a table").read<u32>());
            if (found == by_stand_in.end())
                return;
            const Fd program = load(*found->second, {}, plain_mechanism(found->second->site));
            const int fd = program.get();
            set_entry(table, key.data(), &fd);
        });
    }
}

Fd Loader::load(const PlannedSite& planned, const Code& code, const Mechanism& mechanism,
                u32 trampoline_id) {
    const PlannedProbe& probe = plan_.probes[planned.probe];
    const Target& target = *planned.site.target;
    const auto script = std::ranges::find(scripts_, probe.object,
                                          [](const ScriptObject& one) { return &one.source(); });
    VariantTypes& types = types_.at(probe.object);
    const bool needs_fixed_cookie =
        mechanism.program_type == BPF_PROG_TYPE_RAW_TRACEPOINT && planned.site.trigger.records;
    const LinkInputs inputs{
        .prologue = code,
        .spec = probe.spec.text,
        .handler_name = probe.handler,
        .handler = script == scripts_.end() ? nullptr : &script->loaded().body(probe.handler),
        .routine = [&](const std::string& name) -> const Body& { return runtime_.routine(name); },
        .address =
            [&](const RelativeAddress& address) { return addresses_.require(target, address); },
        .object = probe.object,
        .type = mechanism.program_type,
        .attach_type = mechanism.attach_type,
        .to_ftrace = std::holds_alternative<ToFtrace>(probe.sink),
        .avoids_private_stack = target.kind == Target::Kind::Program && uses_private_stacks(),
        .fixed_cookie =
            needs_fixed_cookie
                ? std::optional(static_cast<u32>(
                      std::ranges::find(plan_.sites, planned.probe, &PlannedSite::probe) -
                      plan_.sites.begin()))
                : std::nullopt,
        .trampoline_id = trampoline_id};
    return load_program(link_variant(inputs, types), inputs, types,
                        probe.object != nullptr ? probe.object->license : "GPL", verbose_);
}

int Loader::program_for(const AttachPoint& point) {
    const PlannedSite& planned = plan_.sites[point.site_index];
    const size_t index = planned.variant.value_or(0);
    const Variant& variant = plan_.variants[index];
    Armed& armed = armed_[holder_of(planned.site)];
    if (point.keeper)
        return armed.keepers
            .emplace_back(load(planned, planned.keepers[*point.keeper].code, *point.mechanism))
            .get();
    Programs& programs = armed.programs[index];
    const std::tuple role(point.on_entry, point.mechanism->attach_type, u32{0});
    if (!programs.contains(role))
        programs.emplace(role, load(planned,
                                    point.on_entry && variant.entry ? *variant.entry : variant.code,
                                    *point.mechanism));
    return programs[role].get();
}

// Whether the runtime's maps are big enough for a site. One in a module loaded later may not fit.
bool Loader::fits_runtime(const PlannedSite& planned) const {
    return planned.layout.size <= sizes_.payload_bytes &&
           plan_.variants[planned.variant.value_or(0)].code.scratch_size <= sizes_.scratch_bytes &&
           tally_bytes(plan_, planned) <= sizes_.tally_bytes;
}

// Attaches all of one site's points or none. The verifier may refuse the plain loads through a
// typed pointer, as it does for one to a union's member, so the helpers are tried next.
bool Loader::attach_trampoline(std::span<const AttachPoint> points) {
    const PlannedSite& planned = plan_.sites[points[0].site_index];
    Programs programs;
    std::vector<Link> links;
    for (const AttachPoint& point : points) {
        TrampolineContext context = point.trampoline.value();
        Fd& program = programs[{point.on_entry, point.mechanism->attach_type, context.btf_id}];
        for (const bool follows_pointers : {true, false}) {
            context.follows_pointers = follows_pointers;
            if (!program)
                program = load(planned, plan_.code_for(planned, point.on_entry, &context),
                               *point.mechanism, context.btf_id);
        }
        if (!program)
            return false;
        links.push_back(
            {point.mechanism->attach({{&point, 1}, program.get(), addresses_, dispatch_, events_})
                 .link,
             planned.variant});
        if (!links.back().fd)
            return false;
    }
    Armed& armed = armed_[holder_of(planned.site)];
    armed.programs[planned.variant.value_or(0)].merge(programs);
    std::ranges::move(links, std::back_inserter(armed.links));
    return true;
}

// The kernel refuses a whole kprobe-multi batch if one address is bad, so a failed batch is
// bisected. A single point that fails is retried with its mechanism's fallback.
void Loader::attach_or_bisect(std::span<const AttachPoint> points, Refusals& refusals) {
    check_interrupted();
    AttachPoint first = points[0];
    const Mechanism& mechanism = *first.mechanism;
    const int program = program_for(first);
    if (mechanism.attach == nullptr)
        return;
    auto [link, error, links] = mechanism.attach({points, program, addresses_, dispatch_, events_});
    if (link)
        links.push_back(std::move(link));
    for (Fd& made : links)
        armed_[holder_of(*first.site)].links.push_back(
            {std::move(made), first.keeper ? std::nullopt : plan_.sites[first.site_index].variant});
    if (error == 0)
        return;
    if (points.size() > 1) {
        attach_or_bisect(points.first(points.size() / 2), refusals);
        attach_or_bisect(points.subspan(points.size() / 2), refusals);
    } else if (mechanism.fallback != nullptr) {
        first.mechanism = mechanism.fallback;
        attach_or_bisect({&first, 1}, refusals);
    } else {
        const Reason reason = refusal_for(error, plan_, plan_.sites[first.site_index]);
        if (first.keeper && !plan_.sites[first.site_index].keepers[*first.keeper].is_alone)
            runtime_.state().lacks_keeper = 1;
        if (first.keeper)
            warn(fmt::format("{}+{} needs a second probe: {}", first.site->symbol,
                             first.site->offset, reason.text()),
                 first.site->guard ? "so the site may not fire"
                                   : "so kept values may be unavailable");
        else
            refusals[first.site_index] = reason;
    }
}

Refusals Loader::attach(std::span<const AttachPoint> points) {
    Progress progress("attaching");
    Refusals refusals;
    std::map<const Target*, bool> is_present;
    // kprobe-multi batches, by variant and then by address. A batch cannot have an address twice.
    std::map<size_t, std::map<std::pair<std::string, u64>, AttachPoint>> batches;
    std::vector<size_t> batch_order; // that of the points
    size_t done = 0;
    std::map<size_t, std::vector<AttachPoint>> trampolines; // by site
    for (AttachPoint point : points) {
        const PlannedSite& planned = plan_.sites[point.site_index];
        if (point.trampoline) {
            trampolines[point.site_index].push_back(point);
            continue;
        }
        const Target& target = *planned.site.target;
        const auto [present, is_new] = is_present.try_emplace(&target, true);
        if (is_new && target.kind == Target::Kind::Module)
            present->second =
                module_is_loaded(target.name) && module_build_id(target.name) == target.build_id;
        // The runtime may have missed the addresses of its sections, so it is armed like any other.
        if (planned.site.awaits_module && present->second)
            refusals[point.site_index] = Reason::ModuleCameEarly;
        const bool can_attach = present->second || planned.site.awaits_module;
        if (can_attach && !fits_runtime(planned))
            refusals[point.site_index] = Reason::PayloadGrew;
        if (!can_attach || (refusals.contains(point.site_index) && !point.keeper))
            continue;
        if (point.mechanism->batches) {
            if (!batches.contains(planned.variant.value_or(0)))
                batch_order.push_back(planned.variant.value_or(0));
            if (batches[planned.variant.value_or(0)]
                    .try_emplace({point.address.base, point.address.offset}, point)
                    .second)
                continue;
            point.mechanism = point.mechanism->fallback;
        }
        attach_or_bisect({&point, 1}, refusals);
        progress.update(++done, points.size());
    }
    for (const size_t variant : batch_order) {
        const auto& by_address = batches[variant];
        const auto batch = std::views::values(by_address);
        attach_or_bisect(std::vector<AttachPoint>(batch.begin(), batch.end()), refusals);
        progress.update(done += by_address.size(), points.size());
    }
    for (const auto& [site, own] : trampolines) {
        check_interrupted();
        if (!attach_trampoline(own))
            refused_trampolines_.push_back(site);
        progress.update(done += own.size(), points.size());
    }
    return refusals;
}

std::vector<Loader::Program> Loader::programs_of(const PlannedSite& planned) const {
    std::vector<Program> all;
    const auto armed = armed_.find(holder_of(planned.site));
    if (armed != armed_.end() && planned.variant &&
        armed->second.programs.contains(*planned.variant))
        for (const auto& [role, program] : armed->second.programs.at(*planned.variant))
            all.push_back({program.get(), std::get<0>(role)});
    return all;
}

void Loader::run_once(const PlannedSite& planned) {
    bpf_test_run_opts options{};
    options.sz = sizeof options;
    if (bpf_prog_test_run_opts(programs_of(planned).at(0).fd, &options) != 0)
        fail_errno(
            fmt::format("cannot run '{}'", plan_.probes[planned.probe].handler),
            fmt::format("a handler for {} has no context to read", planned.site.trigger.name));
}

u64 Loader::skipped_by_programs(const Armed& armed) {
    u64 total = 0;
    for (const auto& [variant, programs] : armed.programs)
        for (const auto& [role, program] : programs)
            total += program_info(program.get()).recursion_misses;
    return total;
}

u64 Loader::skipped_by_links(const Armed& armed) {
    u64 total = 0;
    for (const Link& link : armed.links)
        total += probec::skipped_hits(link.fd);
    return total;
}

u64 Loader::skipped_hits() const {
    u64 total = skipped_hits_ + runtime_.skipped_hits();
    for (const auto& [module, armed] : armed_)
        total += skipped_by_programs(armed) + skipped_by_links(armed);
    for (const int program : dispatch_.programs())
        total += program_info(program).recursion_misses;
    return total;
}

bool Loader::disarm_module(const std::string& module) {
    const auto armed = armed_.extract(module);
    if (armed)
        skipped_hits_ += skipped_by_programs(armed.mapped()) + skipped_by_links(armed.mapped());
    return !armed.empty();
}

void Loader::disarm_variant(const PlannedSite& planned) {
    std::vector<Link>& links = armed_[holder_of(planned.site)].links;
    std::vector<Fd> own;
    for (Link& link : links)
        if (link.variant == planned.variant) {
            skipped_hits_ += probec::skipped_hits(link.fd);
            own.push_back(std::move(link.fd));
        }
    std::erase_if(links, [](const Link& link) { return !link.fd; });
    close_together(own);
}

void Loader::disarm_all(bool waits) {
    runtime_.state().enabled = 0;
    std::vector<Fd> links = runtime_.take_links();
    for (auto& [module, armed] : armed_) {
        skipped_hits_ += skipped_by_links(armed);
        for (Link& link : std::exchange(armed.links, {}))
            links.push_back(std::move(link.fd));
    }
    close_links(std::move(links), waits);
}

} // namespace probec
