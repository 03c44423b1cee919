#include "loader/loader.h"

#include "base/report.h"
#include "kernel/running.h"
#include "loader/environment.h"
#include "loader/verifier.h"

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

u64 largest_payload(const Plan& plan) {
    // A module that is loaded later may have larger types.
    constexpr u64 allowance = 1024;
    u64 largest = 0;
    for (const PlannedSite& planned : plan.sites)
        largest = std::max(largest, planned.layout.size);
    return largest + (watches_modules(plan) ? allowance : 0);
}

std::optional<LibbpfObject> load_script(const BpfObject* object, bool verbose) {
    raise_limits();
    capture_libbpf_messages(verbose);
    std::optional<LibbpfObject> script;
    if (object != nullptr)
        script.emplace(object->name, object->bytes).load();
    return script;
}

RuntimeOptions runtime_options(const Plan& plan, const LoaderOptions& options,
                               AddressBook& addresses) {
    RuntimeOptions made{
        options.follows_command,
        options.pids,
        options.buffer_bytes,
        largest_payload(plan),
        std::ranges::any_of(plan.sites, [](const PlannedSite& one) { return one.site.at_return; }),
        watches_modules(plan)};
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
      payload_bytes_(largest_payload(plan)), script_(load_script(object, options.verbose)),
      runtime_(runtime_options(plan, options, addresses_)),
      types_(script_ ? script_->loaded_types() : std::vector<u8>{}) {}

Fd Loader::load(const Plan& plan, const PlannedSite& planned, const Code& code) {
    const PlannedProbe& probe = plan.probes[planned.probe];
    const LinkInputs inputs{
        code,
        probe.spec,
        probe.handler,
        script_ && !probe.handler.empty() ? &script_->body(probe.handler) : nullptr,
        [&](const std::string& name) -> const Body& { return runtime_.routine(name); },
        [&](const Anchored& place) { return addresses_.require(*planned.site.target, place); }};
    return load_program(link_variant(inputs, types_), inputs, types_, license_, verbose_);
}

// Gives the reason if the site has to be skipped.
std::string Loader::arm_site(const Plan& plan, size_t index) {
    const PlannedSite& planned = plan.sites[index];
    const Site& site = planned.site;
    if (planned.layout.size > payload_bytes_)
        return "its arguments are larger than any were at the start; run probec again";
    const size_t variant_index = planned.variant.value_or(0);
    const Variant& variant = plan.variants[variant_index];
    Armed& armed = armed_[site.target->name];
    Programs& programs = armed.programs[variant_index];
    if (!programs.main) {
        programs.main = load(plan, planned, variant.code);
        if (variant.entry)
            programs.entry = load(plan, planned, *variant.entry);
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

bool Loader::disarm_module(const std::string& module) {
    return armed_.erase(module) != 0;
}

void Loader::disarm_all() {
    std::vector<Fd> links;
    for (auto& [module, armed] : armed_)
        std::ranges::move(std::exchange(armed.links, {}), std::back_inserter(links));
    if (links.size() < links_worth_a_child)
        return;
    inform(fmt::format("the handlers are off; the kernel is removing {} probes in the background",
                       links.size()));
    leave_to_child(std::move(links));
}

u64 Loader::recursion_misses() const {
    u64 misses = 0;
    for (const auto& [module, armed] : armed_)
        for (const auto& [variant, programs] : armed.programs) {
            bpf_prog_info info{};
            u32 size = sizeof info;
            if (bpf_obj_get_info_by_fd(programs.main.get(), &info, &size) == 0)
                misses += info.recursion_misses;
        }
    return misses;
}

} // namespace probec
