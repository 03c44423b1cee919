#include "loader/loader.h"

#include "base/interrupt.h"
#include "base/reader.h"
#include "base/report.h"
#include "kernel/features.h"
#include "kernel/running.h"
#include "loader/environment.h"
#include "loader/multi.h"
#include "loader/programs.h"
#include "loader/teardown.h"
#include "loader/verifier.h"
#include "prologue/condition.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

bool watches_modules(const Plan& plan) {
    return std::ranges::any_of(plan.probes,
                               [](const PlannedProbe& one) { return one.probe.watches_modules; });
}

u64 tally_bytes(const Plan& plan, const PlannedSite& planned) {
    u64 largest = 0;
    for (const Tally& tally : plan.probes[planned.probe].treatment.tallies) {
        const Argument& argument =
            planned.site.arguments[argument_index(planned.site, tally.argument)];
        largest = std::max({largest, argument.type->size, u64{8}});
    }
    return largest;
}

std::unique_ptr<ScriptObject> load_script(const BpfObject* object, const Plan& plan,
                                          const LoaderOptions& options) {
    raise_limits();
    capture_libbpf_messages(options.verbose);
    return object != nullptr ? std::make_unique<ScriptObject>(*object, plan, options.pin_directory)
                             : nullptr;
}

// Each routine costs a load of its stand-in.
std::set<std::string> idle_routines(const Plan& plan, const BpfObject* script,
                                    const RuntimeOptions& sizes) {
    std::set<std::string> idle;
    const auto unless = [&](bool needed, std::initializer_list<const char*> names) {
        if (!needed)
            idle.insert(names.begin(), names.end());
    };
    const auto any = [&](const auto& test) {
        return std::ranges::any_of(plan.probes, test, &PlannedProbe::treatment);
    };
    unless(sizes.has_returns,
           {"probec_save", "probec_restore", "probec_announce", "probec_discard"});
    unless(any([](const Treatment& one) { return !one.tallies.empty(); }),
           {"probec_count", "probec_histogram"});
    unless(any([](const Treatment& one) { return one.to_ftrace; }),
           {"probec_tame", "probec_ftrace", "probec_end_ftrace_message"});
    unless(script != nullptr && script->uses_services,
           {"probec_begin_message", "probec_end_message", "probec_exit"});
    unless(
        script != nullptr && script->uses_printk,
        {"probec_printk0", "probec_printk1", "probec_printk2", "probec_printk3", "probec_vprintk"});
    return idle;
}

RuntimeOptions runtime_options(const Plan& plan, const BpfObject* script,
                               const LoaderOptions& options, AddressBook& addresses) {
    RuntimeOptions made{options.tasks, options.stacks, options.buffer_bytes};
    made.watches_modules = watches_modules(plan);
    // A module that is loaded later may have larger types.
    const u64 allowance = made.watches_modules ? 1024 : 0;
    for (const PlannedSite& planned : plan.sites) {
        made.payload_bytes = std::max(made.payload_bytes, planned.layout.size + allowance);
        made.tally_bytes = std::max(made.tally_bytes, tally_bytes(plan, planned));
        made.has_returns |= planned.site.at_return;
        made.probes_programs |= planned.site.target->kind == Target::Kind::Program;
        made.dispatches_calls |= !options.is_profiled && wants_dispatch(planned.site.hook);
        made.has_marks |= !plan.probes[planned.probe].treatment.marks.empty();
    }
    if (script != nullptr && script->uses_services)
        made.scratch_bytes = PROBEC_PRINTF_WORDS * sizeof(u64);
    for (const Variant& variant : plan.variants)
        made.scratch_bytes = std::max(made.scratch_bytes, variant.code.scratch_size + allowance);
    made.idle_routines = idle_routines(plan, script, made);
    if (!options.kernel)
        return made;
    addresses.set_kernel(*options.kernel);
    made.kernel_symbol = [&](const std::string& name) {
        const auto linked = options.linked_symbol(name);
        // Zero-based per-CPU addresses do not move with the kernel.
        if (!linked || *linked < options.kernel->text_address)
            return linked;
        return addresses.find(*options.kernel, {"", *linked});
    };
    return made;
}

// Empty if the error is not about this one address.
std::string reason_for(int error, const Site& site) {
    constexpr int not_supported = 524; // the kernel's own ENOTSUPP
    if (error == EILSEQ)
        return "the kernel finds no instruction boundary here; it may have patched the code";
    if (error == not_supported || error == EOPNOTSUPP || error == ENOEXEC)
        return "the kernel cannot probe this kind of instruction";
    if (error == EINVAL && site.target->kind != Target::Kind::Program)
        return "the kernel refused the address; the function may be blacklisted or have no ftrace "
               "site";
    if (error == EINVAL || error == ERANGE || error == EBUSY || error == EADDRNOTAVAIL ||
        (error == ENOENT && site.target->kind != Target::Kind::Program))
        return fmt::format("the kernel refused the address ({})", errno_text(error));
    return "";
}

[[noreturn]] void fail_for_hook(const Hook& hook, int error) {
    std::string hint = hint_for_refusal(error, current_circumstances());
    if (error == EACCES && hook.kind == Hook::Kind::Tracepoint)
        hint = "the handler reads past the tracepoint's last field";
    else if (error == E2BIG)
        hint = "the kernel allows 64 programs on one event";
    else if (hint.empty())
        hint = "check the name with 'probec list'; a spec also reaches functions that were inlined";
    fail(fmt::format("cannot attach to {}: {}", hook.name, errno_text(error)), hint);
}

} // namespace

Loader::Loader(const BpfObject* object, const Plan& plan, const LoaderOptions& options)
    : verbose_(options.verbose), license_(object != nullptr ? object->license : "GPL"),
      script_(load_script(object, plan, options)),
      sizes_(runtime_options(plan, object, options, addresses_)), runtime_(sizes_),
      types_(script_ ? script_->loaded().loaded_types() : std::vector<u8>{}) {
    if (script_)
        fill_tail_call_tables(plan);
}

Loader::~Loader() {
    try {
        disarm_all(false);
    } catch (const std::bad_alloc&) {
        armed_.clear();
    }
}

// libbpf has put its stand-ins into the tables that the script declares.
void Loader::fill_tail_call_tables(const Plan& plan) {
    for (const Map& table : script_->maps()) {
        if (table.type != BPF_MAP_TYPE_PROG_ARRAY)
            continue;
        std::map<u32, const PlannedSite*> by_stand_in;
        for (const PlannedSite& planned : plan.sites)
            if (const std::string& name = plan.probes[planned.probe].handler; !name.empty())
                by_stand_in[program_info(bpf_program__fd(script_->loaded().program(name.c_str())))
                                .id] = &planned;
        for_each_entry(table, [&](Bytes key, Bytes value) {
            const auto found = by_stand_in.find(Reader(value, "a table").read<u32>());
            if (found == by_stand_in.end())
                return;
            const Fd program = load(plan, *found->second, {});
            const int fd = program.get();
            set_entry(table, key.data(), &fd);
        });
    }
}

const Body* Loader::handler_of(const Plan& plan, const PlannedSite& planned) const {
    const std::string& name = plan.probes[planned.probe].handler;
    return script_ && !name.empty() ? &script_->loaded().body(name) : nullptr;
}

Fd Loader::load(const Plan& plan, const PlannedSite& planned, const Code& code, bool for_multi) {
    const PlannedProbe& probe = plan.probes[planned.probe];
    const Body* handler = handler_of(plan, planned);
    const LinkInputs inputs{
        code,
        probe.spec,
        probe.handler,
        handler,
        [&](const std::string& name) -> const Body& { return runtime_.routine(name); },
        [&](const Anchored& place) { return addresses_.require(*planned.site.target, place); },
        handler != nullptr                                 ? handler->type
        : planned.site.hook.kind == Hook::Kind::Tracepoint ? BPF_PROG_TYPE_TRACEPOINT
                                                           : BPF_PROG_TYPE_KPROBE,
        probe.treatment.to_ftrace,
        for_multi,
        planned.site.target->kind == Target::Kind::Program&& has_private_stacks()};
    return load_program(link_variant(inputs, types_), inputs, types_, license_, verbose_);
}

int Loader::program_for(const Plan& plan, const PlannedSite& planned, Role role) {
    const size_t index = planned.variant.value_or(0);
    const Variant& variant = plan.variants[index];
    Programs& programs = armed_[planned.site.target->name].programs[index];
    if (!programs.contains(role))
        programs.emplace(role, load(plan, planned,
                                    role.on_entry && variant.entry ? *variant.entry : variant.code,
                                    role.for_multi));
    return programs[role].get();
}

// Only a call's own tracepoint has the kernel check that a handler reads no more than its fields.
bool Loader::dispatch(const Plan& plan, size_t index, int program) {
    const PlannedSite& planned = plan.sites[index];
    if (!sizes_.dispatches_calls || !wants_dispatch(planned.site.hook))
        return false;
    if (const Body* handler = handler_of(plan, planned);
        handler != nullptr && uses_context(*handler) &&
        !attach(planned.site.hook, program, index).link)
        return false;
    if (!dispatch_)
        dispatch_.emplace(runtime_);
    return dispatch_->add(planned.site.hook, program, static_cast<u32>(index), armed_[""].links);
}

// These three give the reason if the site has to be skipped.
std::string Loader::arm_hook(const Plan& plan, size_t index) {
    const PlannedSite& planned = plan.sites[index];
    const int program = program_for(plan, planned, {});
    if (!planned.site.hook.is_attached() || dispatch(plan, index, program))
        return "";
    Attachment attachment = attach(planned.site.hook, program, index);
    if (attachment.link)
        armed_[planned.site.target->name].links.push_back(std::move(attachment.link));
    else if (plan.event_name(planned) == plan.probes[planned.probe].probe.name ||
             is_shortage(attachment.error))
        fail_for_hook(planned.site.hook, attachment.error);
    return attachment.error != 0 ? "the kernel refused it: " + errno_text(attachment.error) : "";
}

std::string Loader::arm_address(const Plan& plan, size_t index, const Exit* exit) {
    const Site& site = plan.sites[index].site;
    u32 flags = site.target->kind == Target::Kind::Program ? u32{PROBEC_COOKIE_IN_PROGRAM} : 0;
    if (exit != nullptr)
        flags |= static_cast<u32>(exit->kind) | (exit->is_own ? u32{PROBEC_COOKIE_OWN_EXIT} : 0);
    Attachment attachment =
        attach(*site.target, exit != nullptr ? exit->place : site.place,
               exit != nullptr && exit->kind == PROBEC_EXIT_RETURN_PROBE, addresses_,
               program_for(plan, plan.sites[index], {site.at_return && exit == nullptr}),
               cookie_for(index, flags));
    if (attachment.link) {
        armed_[site.target->name].links.push_back(std::move(attachment.link));
        return "";
    }
    std::string reason = reason_for(attachment.error, site);
    if (reason.empty())
        fail(fmt::format("cannot attach to {}+{}: {}", site.symbol, site.offset,
                         errno_text(attachment.error)),
             hint_for_refusal(attachment.error, current_circumstances()));
    return reason;
}

// An entry that suits kprobe-multi is only added to its variant's batch.
std::string Loader::arm_site(const Plan& plan, size_t index, std::map<size_t, Batch>& batches) {
    const PlannedSite& planned = plan.sites[index];
    const Site& site = planned.site;
    const size_t variant = planned.variant.value_or(0);
    if (planned.layout.size > sizes_.payload_bytes ||
        plan.variants[variant].code.scratch_size > sizes_.scratch_bytes ||
        tally_bytes(plan, planned) > sizes_.tally_bytes)
        return "its arguments are larger than any were at the start; run probec again";
    if (site.hook.kind != Hook::Kind::Address)
        return arm_hook(plan, index);

    // The entry goes last, so that no call is counted whose return cannot be seen yet, and so that
    // it runs first where an exit has the same address.
    if (site.at_return)
        for (const Exit& exit : site.exits.empty()
                                    ? std::vector{Exit{site.place, PROBEC_EXIT_RETURN_PROBE}}
                                    : site.exits)
            if (std::string reason = arm_address(plan, index, &exit); !reason.empty())
                return reason;
    if (sizes_.stacks.frames == 0 && suits_multi(site, handler_of(plan, planned)) &&
        kernel_has_multi())
        if (const auto address = addresses_.find(*site.target, site.place);
            address && batches[variant].emplace(*address, index).second)
            return "";
    return arm_address(plan, index);
}

// The kernel refuses a whole batch for one address, so that one is found by halving.
void Loader::arm_batch(Plan& plan, std::span<const unsigned long> addresses,
                       std::span<const __u64> sites, const std::function<void(size_t)>& advance) {
    if (sites.empty())
        return;
    PlannedSite& first = plan.sites[sites[0]];
    Site& site = first.site;
    Attachment attachment =
        attach_many(addresses, sites, program_for(plan, first, {site.at_return, true}));
    if (attachment.link) {
        armed_[""].links.push_back(std::move(attachment.link));
        advance(sites.size());
    } else if (sites.size() == 1) {
        site.skipped = arm_address(plan, sites[0]);
        advance(1);
    } else {
        const size_t half = sites.size() / 2;
        arm_batch(plan, addresses.first(half), sites.first(half), advance);
        arm_batch(plan, addresses.subspan(half), sites.subspan(half), advance);
    }
}

void Loader::arm(Plan& plan) {
    Progress progress("attaching");
    const size_t total = plan.sites.size() - next_site_;
    size_t done = 0;
    const auto advance = [&](size_t count) {
        progress.update(done += count, total);
        check_interrupted();
    };
    std::map<const Target*, bool> present;
    std::map<size_t, Batch> batches;
    while (next_site_ < plan.sites.size()) {
        const size_t index = next_site_++;
        PlannedSite& planned = plan.sites[index];
        const Target& target = *planned.site.target;
        const auto [known, is_new] = present.try_emplace(&target, true);
        if (is_new && target.kind == Target::Kind::Module)
            known->second =
                module_is_loaded(target.name) && module_build_id(target.name) == target.build_id;
        const Batch& batch = batches[planned.variant.value_or(0)];
        const size_t waiting = batch.size();
        if (known->second && planned.variant)
            planned.site.skipped = arm_site(plan, index, batches);
        advance(batch.size() == waiting ? 1 : 0);
    }
    for (const auto& [variant, batch] : batches) {
        std::vector<unsigned long> addresses;
        std::vector<__u64> sites;
        for (const auto& [address, index] : batch) {
            addresses.push_back(address);
            sites.push_back(index);
        }
        arm_batch(plan, addresses, sites, advance);
    }
}

std::vector<Loader::Program> Loader::programs_of(const PlannedSite& planned) const {
    std::vector<Program> all;
    const auto armed = armed_.find(planned.site.target->name);
    if (armed != armed_.end() && planned.variant &&
        armed->second.programs.contains(*planned.variant))
        for (const auto& [role, program] : armed->second.programs.at(*planned.variant))
            all.push_back({program.get(), role.on_entry});
    return all;
}

void Loader::run_once(const Plan& plan, const PlannedSite& planned) {
    bpf_test_run_opts options{};
    options.sz = sizeof options;
    if (bpf_prog_test_run_opts(programs_of(planned).at(0).fd, &options) != 0)
        fail_errno(fmt::format("cannot run '{}'", plan.probes[planned.probe].handler),
                   fmt::format("a handler for {} has no context to read", planned.site.hook.name));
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
    for (const Fd& link : armed.links)
        total += probec::skipped_hits(link);
    return total;
}

u64 Loader::skipped_hits() const {
    u64 total = skipped_hits_ + runtime_.skipped_hits();
    for (const auto& [module, armed] : armed_)
        total += skipped_by_programs(armed) + skipped_by_links(armed);
    for (const int program : dispatch_ ? dispatch_->programs() : std::vector<int>{})
        total += program_info(program).recursion_misses;
    return total;
}

bool Loader::disarm_module(const std::string& module) {
    const auto armed = armed_.extract(module);
    if (armed)
        skipped_hits_ += skipped_by_programs(armed.mapped()) + skipped_by_links(armed.mapped());
    return !armed.empty();
}

void Loader::disarm_all(bool waits) {
    runtime_.state().enabled = 0;
    std::vector<Fd> links = runtime_.take_links();
    for (auto& [module, armed] : armed_) {
        skipped_hits_ += skipped_by_links(armed);
        std::ranges::move(std::exchange(armed.links, {}), std::back_inserter(links));
    }
    close_links(std::move(links), waits);
}

} // namespace probec
