#include "loader/runtime.h"

#include "common/arch/arch.h"
#include "common/base/embedded.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/kernel/btf.h"
#include "common/kernel/facts.h"
#include "common/kernel/processes.h"
#include "common/kernel/tracefs.h"
#include "loader/attach/links.h"
#include "loader/environment.h"
#include "loader/programs.h"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

namespace probec {

std::span<const EmbeddedFile> runtime_object();

namespace {

constexpr const char* new_task_event = "task:task_newtask";

// Gives the offset of a struct's member, from BTF or else DWARF, or 0 if it is not known.
struct MemberOffsets {
    const MemberLookup& in_dwarf;

    u32 operator()(const char* structure, const char* member) const {
        return static_cast<u32>(find_member(in_dwarf, structure, member).value_or(0));
    }
};

void describe_pid_namespace(probec_config& config, MemberOffsets offset) {
    constexpr u64 first_namespace = 0xeffffffc; // PROC_PID_INIT_INO
    struct stat status{};
    if (stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == first_namespace)
        return;
    config.namespace_device = u64{major(status.st_dev)} << 20 | minor(status.st_dev);
    config.namespace_inode = status.st_ino;
    config.task_thread_pid = offset("task_struct", "thread_pid");
    config.task_group_leader = offset("task_struct", "group_leader");
    config.pid_level = offset("pid", "level");
    config.pid_numbers = offset("pid", "numbers");
    config.namespace_inum = offset("pid_namespace", "ns") + offset("ns_common", "inum");
}

// Locates preempt_count, from which a probe tells whether it hit in a hardirq, softirq or NMI.
void describe_preempt_count(probec_config& config, const KernelSymbolLookup& symbol,
                            MemberOffsets offset) {
    config.hardirq_shift = running_kernel().has(Feature::WidePreemptCount) ? 24 : 16;
    if (running_kernel().has(Feature::SoftirqCountInTask))
        config.task_softirq_count = offset("task_struct", "softirq_disable_cnt");
    if (host_arch().kernel.has_preempt_count_in_task) {
        config.preempt_count_at = offset("thread_info", "preempt_count");
        config.preempt_count_kind =
            config.preempt_count_at != 0 ? PROBEC_COUNT_IN_TASK : PROBEC_COUNT_UNKNOWN;
        return;
    }
    // From Linux 6.2 to 6.14, preempt_count is in pcpu_hot, right after current_task.
    const auto hot = symbol("pcpu_hot");
    const auto count = hot ? *hot + 8 : symbol("__preempt_count");
    const auto offsets = symbol("__per_cpu_offset");
    if (!count || !offsets)
        return;
    config.preempt_count_kind = PROBEC_COUNT_PER_CPU;
    config.preempt_count_at = *count;
    config.per_cpu_offsets = *offsets;
}

// Up to Linux 6.13 a section's address follows its bin_attribute. Since then it is in `private`.
void describe_modules(probec_config& config, MemberOffsets offset) {
    config.module_name_at = offset("module", "name");
    config.module_sections_at = offset("module", "sect_attrs");
    config.section_list_at =
        offset("module_sect_attrs", "grp") + offset("attribute_group", "bin_attrs");
    config.section_address_at = offset("module_sect_attr", "address");
    if (config.section_address_at == 0)
        config.section_address_at = offset("bin_attribute", "private");
}

void describe_thread_pointer(probec_config& config, MemberOffsets offset) {
    const u32 thread = offset("task_struct", "thread");
    const u32 pointer = offset("thread_struct", host_arch().kernel.thread_pointer_member);
    config.task_thread_pointer = thread != 0 && pointer != 0 ? thread + pointer : 0;
}

void describe_stacks(probec_config& config, const StackOptions& stacks) {
    const Arch& arch = host_arch();
    config.stack_frames = stacks.frames;
    // Copying the user stack takes bpf_task_pt_regs(), which needs the kernel's BTF.
    if (stacks.frames != 0 && has_kernel_btf())
        config.stack_copy_bytes = static_cast<u32>(round_up(stacks.copy_bytes, PROBEC_STACK_CHUNK));
    config.program_counter_at = static_cast<u32>(arch.find_register(arch.program_counter)->offset);
    config.result_at = static_cast<u32>(arch.find_register(arch.result_registers[0])->offset);
    config.return_address_at = static_cast<u32>(arch.find_register(arch.return_address)->offset);
    config.kernel_address_mask = u64{1} << arch.kernel.kernel_address_bit;
    config.pushed_by_call = static_cast<u32>(arch.pushed_by_call);
    config.stack_pointer_at = static_cast<u32>(arch.find_register(arch.stack_pointer)->offset);
    config.register_bytes =
        static_cast<u32>(std::ranges::max(arch.registers, {}, &Register::offset).offset) + 8;
}

// The offset of `pid` in task_newtask's record, or 0 to use the raw tracepoint; see bpf/tasks.h.
u32 new_thread_id_offset() {
    const Permissions now = current_permissions();
    if (!running_kernel().has(Feature::PreemptibleRawTracepoints) ||
        (now.forbids_perf_events && !now.is_admin))
        return 0;
    if (const auto format = readable_tracepoint_format(new_task_event))
        for (const TraceField& field : format->fields)
            if (field.name == "pid")
                return static_cast<u32>(field.offset);
    return 0;
}

// The size of a scratch slot, including its in-use word, rounded up to whole cache lines.
u64 slot_bytes(const RuntimeOptions& options, const probec_config& config) {
    return round_up(
        std::max({options.payload_bytes, options.scratch_bytes, u64{config.tally_key_bytes}}) + 8,
        64);
}

void describe_scratch(probec_config& config, const RuntimeOptions& options) {
    constexpr u64 spare_bytes = 8 << 20;
    config.first_spare_slot = possible_cpus() * PROBEC_SLOTS_PER_CPU;
    config.spare_tries = options.probes_programs ? 28 : 4;
    config.spare_slots = static_cast<u32>(std::min<u64>(options.probes_programs ? 2048 : 32,
                                                        spare_bytes / slot_bytes(options, config)));
}

void add_pid(const bpf_map* map, int pid) {
    const u32 present = 1;
    if (bpf_map_update_elem(bpf_map__fd(map), &pid, &present, BPF_ANY) != 0)
        fail_errno(fmt::format("cannot filter on process {}", pid), "trace all tasks with -a");
}

} // namespace

std::optional<u64> find_member(const MemberLookup& in_dwarf, const char* structure,
                               const char* member) {
    const SharedBtf types = running_kernel_btf();
    return types      ? btf_member_offset(types.get(), structure, member)
           : in_dwarf ? in_dwarf(structure, member)
                      : std::nullopt;
}

std::optional<probec_narrow_flag> narrow_call_flag(const MemberLookup& in_dwarf) {
    const KernelPort& port = host_arch().kernel;
    const auto info = find_member(in_dwarf, "task_struct", "thread_info");
    const auto word =
        find_member(in_dwarf, "thread_info", std::string(port.compat_flags_member).c_str());
    if (!info || !word)
        return std::nullopt;
    return probec_narrow_flag{static_cast<u32>(*info + *word), port.compat_flag};
}

Runtime::Runtime(const RuntimeOptions& options)
    : object_("probec", bytes_of(runtime_object()[0].text())) {
    configure(options);
    size_maps(options);
    object_.load();
    state_ = Mapping::shared(bpf_map__fd(object_.map(".bss")), sizeof(probec_state));

    const bpf_map* events = object_.map("probec_events");
    ring_ = std::make_unique<Ring>(bpf_map__fd(events), bpf_map__max_entries(events));

    for (const int pid : options.tasks.excluded)
        add_pid(object_.map("probec_excluded"), pid);
    if (config_.follows_tasks != 0)
        follow_tasks(options.tasks.pids);
    for (const u64 id : options.sections) {
        const u64 unknown = 0;
        set_entry(describe_map("sections", bpf_map__fd(object_.map("probec_sections"))), &id,
                  &unknown);
    }
    if (!options.sections.empty())
        attach(object_, "probec_layout", "module_load");
    if (options.watches_modules) {
        attach(object_, "probec_module", "module_load");
        attach(object_, "probec_module", "module_free");
    }
}

void Runtime::follow_tasks(const std::vector<int>& pids) {
    seed(pids);
    if (config_.new_thread_id_at != 0) {
        attach(object_, "probec_new_id", new_task_event);
    } else {
        attach(object_, "probec_free", "sched_process_free");
        attach(object_, "probec_new_task", "task_newtask");
    }
    seed(pids); // again, for children forked before the tracepoint was attached
    state().seeding_done = config_.has_seeds;
}

void Runtime::configure(const RuntimeOptions& options) {
    config_.own_pid = static_cast<u32>(getpid());
    config_.has_seeds = !options.tasks.pids.empty();
    config_.follows_tasks = options.tasks.follows_command || config_.has_seeds != 0;
    config_.follows_children = options.tasks.follows_children;
    config_.admits_all = options.tasks.admits_all;
    config_.has_exclusions = !options.tasks.excluded.empty();
    config_.wake_bytes = options.buffer_bytes / 8;
    config_.full_bytes = options.buffer_bytes - BPF_RINGBUF_HDR_SZ;
    config_.tally_key_bytes = static_cast<u32>(round_up(options.tally_bytes, 8) + 8);
    config_.new_thread_id_at = config_.follows_tasks != 0 ? new_thread_id_offset() : 0;
    config_.dispatches_calls = options.dispatches_calls;
    dwarf_members_ = options.member_offset;
    describe_scratch(config_, options);
    describe_pid_namespace(config_, {options.member_offset});
    describe_stacks(config_, options.stacks);
    if (options.holds_records)
        config_.held_record_bytes = static_cast<u32>(
            sizeof(u64) + sizeof(probec_record) + options.payload_bytes + sizeof(probec_stack) +
            (2 * sizeof(u64) * config_.stack_frames) + config_.stack_copy_bytes);
    if (!options.sections.empty())
        describe_modules(config_, {options.member_offset});
    if (options.reads_thread_pointer)
        describe_thread_pointer(config_, {options.member_offset});
    if (options.kernel_symbol)
        describe_preempt_count(config_, options.kernel_symbol, {options.member_offset});
    if (bpf_map__set_initial_value(object_.map(".rodata"), &config_, sizeof config_) != 0)
        throw std::logic_error("the runtime has constants besides its configuration");

    for (const char* name : {"probec_new_task", "probec_free"})
        bpf_program__set_autoload(object_.program(name),
                                  config_.follows_tasks != 0 && config_.new_thread_id_at == 0);
    bpf_program__set_autoload(object_.program("probec_new_id"), config_.new_thread_id_at != 0);
    bpf_program__set_autoload(object_.program("probec_module"), options.watches_modules);
    bpf_program__set_autoload(object_.program("probec_layout"), !options.sections.empty());
    for (const std::string& name : options.idle_routines)
        bpf_program__set_autoload(object_.program(name.c_str()), false);
}

// Sets each map's size. Hash maps are preallocated, since a probe may hit inside the allocator.
void Runtime::size_maps(const RuntimeOptions& options) {
    constexpr u64 table_bytes = 16 << 20;
    const auto set_capacity = [&](const char* name, u64 entries) {
        bpf_map__set_max_entries(object_.map(name), static_cast<u32>(std::max<u64>(entries, 1)));
    };
    const u64 payload_bytes = std::max<u64>(options.payload_bytes, 8);
    const u64 open_calls =
        options.has_returns ? std::min<u64>(PROBEC_OPEN_CALLS, table_bytes / payload_bytes) : 0;
    const bool by_id = config_.new_thread_id_at != 0;
    bpf_map__set_value_size(object_.map("probec_scratch"),
                            static_cast<u32>(slot_bytes(options, config_)));
    for (const char* name : {"probec_calls", "probec_late_calls"})
        bpf_map__set_value_size(object_.map(name), static_cast<u32>(payload_bytes));
    bpf_map__set_value_size(object_.map("probec_quick_calls"),
                            static_cast<u32>(PROBEC_CALL_SLOT_BYTES + payload_bytes));
    bpf_map__set_key_size(object_.map("probec_tallies"), config_.tally_key_bytes);
    constexpr u32 held_header = 128;
    bpf_map__set_value_size(
        object_.map("probec_held"),
        held_header + (options.holds_records ? PROBEC_HELD_BYTES + config_.held_record_bytes : 0));
    set_capacity("probec_held", options.holds_records ? PROBEC_HOLDING_TASKS : 0);
    set_capacity("probec_events", options.buffer_bytes);
    set_capacity("probec_scratch", config_.first_spare_slot + config_.spare_slots);
    set_capacity("probec_quick_calls", options.has_returns ? 1U << PROBEC_CALL_SLOT_BITS : 0);
    set_capacity("probec_calls", open_calls);
    set_capacity("probec_late_calls", open_calls);
    set_capacity("probec_call_sites",
                 options.dispatches_calls ? PROBEC_DISPATCHERS * PROBEC_DISPATCHED_CALLS : 0);
    set_capacity("probec_verdicts", by_id ? PROBEC_THREAD_IDS / PROBEC_VERDICTS_PER_WORD : 0);
    set_capacity("probec_tallies", options.tally_bytes != 0 ? PROBEC_TALLY_KEYS : 0);
    set_capacity("probec_kept", options.has_keepers ? PROBEC_KEPT_WORDS : 0);
    set_capacity("probec_samples", options.sampled_probes);
    set_capacity("probec_sections", options.sections.size());
    set_capacity("probec_marks", options.has_marks ? PROBEC_TRACKED_TASKS : 0);
    set_capacity("probec_tasks", config_.follows_tasks != 0 && !by_id ? PROBEC_TRACKED_TASKS : 0);
    // probec_tasks gains entries only at a fork, so it need not be preallocated. But kernels
    // without the BPF memory allocator warn if a probe so much as reads such a map.
    if (running_kernel().has(Feature::BpfAllocator))
        bpf_map__set_map_flags(object_.map("probec_tasks"), BPF_F_NO_PREALLOC);
    set_capacity("probec_seeds", config_.has_seeds != 0 ? PROBEC_TRACKED_TASKS : 0);
    set_capacity("probec_excluded", options.tasks.excluded.size());
}

void Runtime::load_sharing_maps(LibbpfObject& other) const {
    for (const char* name : {".bss", "probec_events", "probec_tasks", "probec_verdicts",
                             "probec_seeds", "probec_excluded", "probec_marks"})
        if (bpf_map* own = other.map(name);
            own != nullptr && bpf_map__reuse_fd(own, bpf_map__fd(object_.map(name))) != 0)
            fail_errno("cannot share the runtime's maps", "raise the limit with 'ulimit -Hn'");
    if (bpf_map__set_initial_value(other.map(".rodata"), &config_, sizeof config_) != 0)
        throw std::logic_error("an object has constants besides the runtime's configuration");
    other.load();
}

void Runtime::attach(const LibbpfObject& owner, const char* program,
                     const std::string& tracepoint) {
    const int fd = bpf_program__fd(owner.program(program));
    Attachment attachment =
        tracepoint.find(':') != std::string::npos
            ? link_tracepoint(tracepoint_format(tracepoint).value_or(TraceFormat{}).id, fd, 0)
            : link_from(bpf_raw_tracepoint_open(tracepoint.c_str(), fd));
    if (!attachment.link)
        fail(fmt::format("cannot attach to the tracepoint {}: {}", tracepoint,
                         errno_text(attachment.error)),
             hint_for_refusal(attachment.error, current_permissions()));
    links_.push_back(std::move(attachment.link));
    if (&owner != &object_)
        guests_.push_back(fd);
}

u64 Runtime::skipped_hits_of(const char* program) const {
    const int fd = bpf_program__fd(object_.program(program));
    return fd >= 0 ? program_info(fd).recursion_misses : 0;
}

u64 Runtime::skipped_new_tasks() const {
    return skipped_hits_of("probec_new_id") + skipped_hits_of("probec_new_task");
}

u64 Runtime::skipped_hits() const {
    u64 total = skipped_hits_of("probec_free") + skipped_hits_of("probec_module");
    for (const int program : guests_)
        total += program_info(program).recursion_misses;
    return total;
}

u64 Runtime::module_changes() const {
    return state().module_changes + skipped_hits_of("probec_module");
}

void Runtime::seed(const std::vector<int>& pids) {
    for (const int pid : config_.follows_children != 0 ? with_descendants(pids)
                                                       : std::set(pids.begin(), pids.end()))
        if (pid != getpid())
            add_pid(object_.map("probec_seeds"), pid);
}

Map Runtime::tallies() const {
    return describe_map("tallies", bpf_map__fd(object_.map("probec_tallies")));
}

Map Runtime::marks() const {
    return describe_map("marks", bpf_map__fd(object_.map("probec_marks")));
}

Map Runtime::call_sites() const {
    return describe_map("call sites", bpf_map__fd(object_.map("probec_call_sites")));
}

volatile probec_state& Runtime::state() const {
    return *reinterpret_cast<volatile probec_state*>(state_.bytes().data());
}

} // namespace probec
