#include "loader/loader.h"

#include "base/reader.h"
#include "base/report.h"
#include "kernel/running.h"
#include "loader/environment.h"
#include "loader/programs.h"
#include "loader/verifier.h"
#include "prologue/condition.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr size_t links_worth_a_child = 40;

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
        made.has_marks |= !plan.probes[planned.probe].treatment.marks.empty();
    }
    if (script != nullptr && script->uses_services)
        made.scratch_bytes = PROBEC_PRINTF_WORDS * sizeof(u64);
    for (const Variant& variant : plan.variants)
        made.scratch_bytes = std::max(made.scratch_bytes, variant.code.scratch_size + allowance);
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

// The child holds the links until this process has let go of them, so that its own close is the
// last one, which is the one that waits.
void leave_to_child(std::vector<Fd> links) {
    int ends[2];
    if (pipe(ends) != 0)
        return;
    const Fd wait_end(ends[0]);
    const Fd signal_end(ends[1]);
    if (fork() != 0) {
        links.clear();
        return;
    }
    setsid();
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, ends[1]})
        close(fd);
    char nothing = 0;
    while (read(ends[0], &nothing, 1) < 0 && errno == EINTR) {
    }
    _exit(0);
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

Fd Loader::load(const Plan& plan, const PlannedSite& planned, const Code& code) {
    const PlannedProbe& probe = plan.probes[planned.probe];
    const Body* handler =
        script_ && !probe.handler.empty() ? &script_->loaded().body(probe.handler) : nullptr;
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
        probe.treatment.to_ftrace};
    return load_program(link_variant(inputs, types_), inputs, types_, license_, verbose_);
}

// Gives the reason if the site has to be skipped.
std::string Loader::arm_site(const Plan& plan, size_t index) {
    const PlannedSite& planned = plan.sites[index];
    const Site& site = planned.site;
    const size_t variant_index = planned.variant.value_or(0);
    const Variant& variant = plan.variants[variant_index];
    if (planned.layout.size > sizes_.payload_bytes ||
        variant.code.scratch_size > sizes_.scratch_bytes ||
        tally_bytes(plan, planned) > sizes_.tally_bytes)
        return "its arguments are larger than any were at the start; run probec again";
    Armed& armed = armed_[site.target->name];
    Programs& programs = armed.programs[variant_index];
    if (!programs.main) {
        programs.main = load(plan, planned, variant.code);
        if (variant.entry)
            programs.entry = load(plan, planned, *variant.entry);
    }

    if (!site.hook.is_attached())
        return "";
    if (site.hook.kind != Hook::Kind::Address) {
        Attachment attachment = attach(site.hook, programs.main.get(), index);
        if (attachment.link)
            armed.links.push_back(std::move(attachment.link));
        else if (plan.event_name(planned) == plan.probes[planned.probe].probe.name ||
                 attachment.error == EMFILE)
            fail_for_hook(site.hook, attachment.error);
        return attachment.error != 0 ? "the kernel refused it: " + errno_text(attachment.error)
                                     : "";
    }

    // The entry goes last, so that no call is counted whose return cannot be seen yet.
    std::vector<std::tuple<Anchored, bool, int>> steps;
    steps.reserve(site.exits.size() + 2);
    for (const Anchored& exit : site.exits)
        steps.emplace_back(exit, false, programs.main.get());
    if (site.exits.empty())
        steps.emplace_back(site.place, site.at_return, programs.main.get());
    if (site.at_return)
        steps.emplace_back(site.place, false, programs.entry.get());
    std::vector<Fd> links;
    for (const auto& [place, as_return_probe, program] : steps) {
        Attachment attachment =
            attach(*site.target, place, as_return_probe, addresses_, program, index);
        if (attachment.link) {
            links.push_back(std::move(attachment.link));
            continue;
        }
        std::string reason = reason_for(attachment.error, site);
        if (reason.empty())
            fail(fmt::format("cannot attach to {}+{}: {}", site.symbol, site.offset,
                             errno_text(attachment.error)),
                 hint_for_refusal(attachment.error, current_circumstances()));
        return reason;
    }
    std::ranges::move(links, std::back_inserter(armed.links));
    return "";
}

void Loader::arm(Plan& plan) {
    Progress progress("attaching");
    std::map<const Target*, bool> present;
    for (const size_t first = next_site_; next_site_ < plan.sites.size();) {
        progress.update(next_site_ - first, plan.sites.size() - first);
        const size_t index = next_site_++;
        Site& site = plan.sites[index].site;
        const Target& target = *site.target;
        const auto [known, is_new] = present.try_emplace(&target, true);
        if (is_new && target.kind == Target::Kind::Module)
            known->second =
                module_is_loaded(target.name) && module_build_id(target.name) == target.build_id;
        if (known->second && plan.sites[index].variant)
            site.skipped = arm_site(plan, index);
    }
}

std::vector<int> Loader::programs_of(const PlannedSite& planned) const {
    const auto armed = armed_.find(planned.site.target->name);
    if (armed == armed_.end() || !planned.variant ||
        !armed->second.programs.contains(*planned.variant))
        return {};
    const Programs& own = armed->second.programs.at(*planned.variant);
    return own.entry ? std::vector{own.main.get(), own.entry.get()} : std::vector{own.main.get()};
}

void Loader::run_once(const Plan& plan, const PlannedSite& planned) {
    bpf_test_run_opts options{};
    options.sz = sizeof options;
    if (bpf_prog_test_run_opts(programs_of(planned).at(0), &options) != 0)
        fail_errno(fmt::format("cannot run '{}'", plan.probes[planned.probe].handler),
                   fmt::format("a handler for {} has no context to read", planned.site.hook.name));
}

bool Loader::disarm_module(const std::string& module) {
    return armed_.erase(module) != 0;
}

void Loader::disarm_all(const std::function<bool()>& may_wait) {
    std::vector<Fd> links;
    for (auto& [module, armed] : armed_)
        std::ranges::move(std::exchange(armed.links, {}), std::back_inserter(links));
    const size_t total = links.size();
    for (Progress progress("detaching"); !links.empty() && may_wait(); links.pop_back())
        progress.update(total - links.size(), total);
    if (links.size() < links_worth_a_child)
        return;
    inform(fmt::format("the handlers are off; the kernel is removing {} probes in the background",
                       links.size()));
    leave_to_child(std::move(links));
}

u64 Loader::recursion_misses() const {
    u64 misses = 0;
    for (const auto& [module, armed] : armed_)
        for (const auto& [variant, programs] : armed.programs)
            misses += program_info(programs.main.get()).recursion_misses;
    return misses;
}

} // namespace probec
