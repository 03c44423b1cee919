#include "loader/runtime_sizes.h"
#include "prologue/tally.h"

namespace probec {
namespace {

bool awaits_reader(const PlannedProbe& probe) {
    const auto* ring = std::get_if<ToRingBuffer>(&probe.sink);
    return ring != nullptr && !ring->awaited.empty();
}

bool some_script(const Plan& plan, bool BpfObject::* has) {
    return std::ranges::any_of(plan.objects(), has);
}

// The routines that no variant will call. Leaving one out saves the BPF_PROG_LOAD of its stub.
std::set<std::string> idle_routines(const Plan& plan, const RuntimeOptions& sizes) {
    std::set<std::string> idle;
    const auto unless = [&](bool needed, std::initializer_list<const char*> names) {
        if (!needed)
            idle.insert(names.begin(), names.end());
    };
    unless(sizes.has_returns,
           {"probec_save", "probec_restore", "probec_announce", "probec_discard"});
    unless(sizes.sampled_probes != 0, {"probec_sample"});
    unless(sizes.holds_records, {"probec_hold", "probec_release"});
    unless(std::ranges::any_of(plan.probes, awaits_reader), {"probec_await"});
    unless(sizes.reads_thread_pointer, {"probec_thread_pointer"});
    unless(sizes.has_keepers, {"probec_keep", "probec_recall"});
    unless(!sizes.sections.empty(), {"probec_section"});
    unless(plan.has_sink<ToTallies>(), {"probec_tally"});
    unless(std::ranges::any_of(plan.probes,
                               [](const PlannedProbe& probe) {
                                   return probe.spec.text.find(":path") != std::string::npos;
                               }),
           {"probec_path"});
    unless(plan.has_sink<ToFtrace>(),
           {"probec_tame", "probec_ftrace", "probec_end_ftrace_message"});
    unless(some_script(plan, &BpfObject::uses_services),
           {"probec_begin_message", "probec_end_message", "probec_exit"});
    unless(some_script(plan, &BpfObject::uses_site_services),
           {"probec_end_site_message", "probec_stop", "probec_site_index"});
    unless(
        some_script(plan, &BpfObject::uses_printk),
        {"probec_printk0", "probec_printk1", "probec_printk2", "probec_printk3", "probec_vprintk"});
    return idle;
}

void add_sections(const Node& tree, std::set<u64>& ids) {
    if (tree.op == Op::Section)
        ids.insert(tree.value);
    for (const Expr& operand : tree.operands)
        add_sections(*operand, ids);
    for (const Keeper& keeper : tree.keepers)
        add_sections(*keeper.value, ids);
}

} // namespace

u64 tally_bytes(const Plan& plan, const PlannedSite& planned) {
    u64 largest = 0;
    for (const Tally& tally : tallies_of(plan.probes[planned.probe].sink))
        largest = std::max(largest, key_size(tally, planned.site));
    return largest;
}

RuntimeOptions runtime_options(const Plan& plan, std::span<const AttachPoint> points,
                               const LoaderOptions& options, AddressBook& addresses) {
    RuntimeOptions made{options.tasks, options.stacks, options.buffer_bytes};
    made.watches_modules = plan.watches_modules();
    const bool may_grow = made.watches_modules || plan.gains_sites;
    made.has_keepers = may_grow;
    made.dispatches_calls =
        std::ranges::count(points, &mechanism::syscall_dispatch, &AttachPoint::mechanism) != 0;
    // A later site may have larger types.
    const u64 allowance = may_grow ? 1024 : 0;
    for (const PlannedSite& planned : plan.sites) {
        made.payload_bytes = std::max(made.payload_bytes, planned.layout.size + allowance);
        made.tally_bytes = std::max(made.tally_bytes, tally_bytes(plan, planned));
        made.has_returns |= planned.site.at_return;
        made.probes_programs |= planned.site.target->kind == Target::Kind::Program;
        made.has_keepers |= !planned.keepers.empty();
        if (planned.site.target->kind == Target::Kind::Program)
            made.reads_thread_pointer |=
                std::ranges::any_of(trees_of(planned.site, true),
                                    [](const Expr& tree) { return uses(tree, Op::ThreadPointer); });
        if (planned.site.awaits_module)
            for (const Expr& tree : trees_of(planned.site, true))
                add_sections(*tree, made.sections);
        const PlannedProbe& probe = plan.probes[planned.probe];
        made.has_marks |= !probe.filter.marks.empty() || awaits_reader(probe);
        made.holds_records |= probe.filter.holds_records;
    }
    for (const PlannedProbe& probe : plan.probes)
        if (const auto& sampling = probe.filter.sampling)
            made.sampled_probes = std::max(made.sampled_probes, sampling->counter + 1);
    if (some_script(plan, &BpfObject::uses_services))
        made.scratch_bytes = PROBEC_PRINTF_WORDS * sizeof(u64);
    for (const Variant& variant : plan.variants)
        made.scratch_bytes =
            std::max({made.scratch_bytes, variant.code.scratch_size + allowance,
                      variant.entry ? variant.entry->scratch_size + allowance : 0});
    made.idle_routines = idle_routines(plan, made);
    made.member_offset = options.member_offset;
    if (!options.kernel)
        return made;
    addresses.set_kernel(*options.kernel);
    made.kernel_symbol = [&](const std::string& name) {
        const auto linked = options.linked_symbol(name);
        // Zero-based per-CPU symbols are offsets, which KASLR does not move.
        if (!linked || *linked < options.kernel->text_address)
            return linked;
        return addresses.find(*options.kernel, {"", *linked});
    };
    return made;
}

} // namespace probec
