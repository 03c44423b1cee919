#include "loader/runtime.h"

#include "base/embedded.h"
#include "base/error.h"
#include "base/text.h"
#include "kernel/btf.h"
#include "kernel/processes.h"
#include "loader/environment.h"
#include "model/arch.h"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

namespace probec {

std::span<const EmbeddedFile> runtime_object();

namespace {

void describe_pid_namespace(probec_config& config) {
    constexpr u64 first_namespace = 0xeffffffc; // PROC_PID_INIT_INO
    struct stat status{};
    if (stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == first_namespace)
        return;
    config.namespace_device = u64{major(status.st_dev)} << 20 | minor(status.st_dev);
    config.namespace_inode = status.st_ino;
    const Btf types = running_kernel_btf();
    if (!types)
        return;
    const auto offset = [&](const char* structure, const char* member) {
        return static_cast<u32>(btf_member_offset(types.get(), structure, member).value_or(0));
    };
    config.task_thread_pid = offset("task_struct", "thread_pid");
    config.task_group_leader = offset("task_struct", "group_leader");
    config.pid_level = offset("pid", "level");
    config.pid_numbers = offset("pid", "numbers");
    config.namespace_inum = offset("pid_namespace", "ns") + offset("ns_common", "inum");
}

// The preemption count says whether an interrupt is being served.
void describe_preempt_count(probec_config& config, const KernelSymbolLookup& symbol) {
    if (&host_arch() == &arm64()) {
        const Btf types = running_kernel_btf();
        const auto offset =
            types ? btf_member_offset(types.get(), "thread_info", "preempt_count") : std::nullopt;
        config.preempt_count_kind = offset ? PROBEC_COUNT_IN_TASK : PROBEC_COUNT_UNKNOWN;
        config.preempt_count_at = offset.value_or(0);
        return;
    }
    // From 6.2 to 6.14 it follows the current task's pointer in pcpu_hot.
    const auto hot = symbol("pcpu_hot");
    const auto count = hot ? *hot + 8 : symbol("__preempt_count");
    const auto offsets = symbol("__per_cpu_offset");
    if (!count || !offsets)
        return;
    config.preempt_count_kind = PROBEC_COUNT_PER_CPU;
    config.preempt_count_at = *count;
    config.per_cpu_offsets = *offsets;
}

} // namespace

Runtime::Runtime(const RuntimeOptions& options)
    : object_("probec", bytes_of(runtime_object()[0].text())) {
    configure(options);
    object_.load();
    state_ = Mapping::shared(bpf_map__fd(object_.map(".bss")), sizeof(probec_state));

    const auto on_record = [](void* self, void* data, size_t size) {
        auto& runtime = *static_cast<Runtime*>(self);
        try {
            (*runtime.receive_)({static_cast<const u8*>(data), size});
        } catch (...) {
            runtime.failure_ = std::current_exception(); // it must not unwind through libbpf
            return -1;
        }
        return --runtime.budget_ == 0 ? -1 : 0;
    };
    ring_.reset(
        ring_buffer__new(bpf_map__fd(object_.map("probec_events")), on_record, this, nullptr));
    if (!ring_)
        fail_errno("cannot map the event buffer", "lower --buffer-size");

    if (options.follows_command || !options.pids.empty()) {
        seed(options.pids);
        attach("probec_free", "sched_process_free");
        attach("probec_fork", "sched_process_fork");
        seed(options.pids); // again, for those that were forked in between
        state().seeding_done = !options.pids.empty();
    }
    if (options.watches_modules) {
        attach("probec_module", "module_load");
        attach("probec_module", "module_free");
    }
}

void Runtime::configure(const RuntimeOptions& options) {
    probec_config config{};
    config.own_pid = static_cast<u32>(getpid());
    config.has_seeds = !options.pids.empty();
    config.follows_tasks = options.follows_command || config.has_seeds != 0;
    config.wake_bytes = options.buffer_bytes / 8;
    config.full_bytes = options.buffer_bytes - BPF_RINGBUF_HDR_SZ;
    describe_pid_namespace(config);
    if (options.kernel_symbol)
        describe_preempt_count(config, options.kernel_symbol);
    if (bpf_map__set_initial_value(object_.map(".rodata"), &config, sizeof config) != 0)
        throw std::logic_error("the runtime has constants besides its configuration");

    const auto payload_bytes = static_cast<u32>(std::max<u64>(options.payload_bytes, 8));
    bpf_map__set_max_entries(object_.map("probec_events"), options.buffer_bytes);
    bpf_map__set_value_size(object_.map("probec_scratch"), payload_bytes + 8);
    bpf_map__set_value_size(object_.map("probec_calls"), payload_bytes);
    // Entries are allocated ahead, since a probe may be inside the allocator.
    constexpr u32 open_call_bytes = 16 << 20;
    bpf_map__set_max_entries(object_.map("probec_calls"),
                             options.has_returns
                                 ? std::min<u32>(PROBEC_OPEN_CALLS, open_call_bytes / payload_bytes)
                                 : 1);
    if (config.follows_tasks == 0)
        bpf_map__set_max_entries(object_.map("probec_tasks"), 1);
    if (config.has_seeds == 0)
        bpf_map__set_max_entries(object_.map("probec_seeds"), 1);

    for (const char* name : {"probec_fork", "probec_free"})
        bpf_program__set_autoload(object_.program(name), config.follows_tasks != 0);
    bpf_program__set_autoload(object_.program("probec_module"), options.watches_modules);
}

void Runtime::attach(const char* program, const char* tracepoint) {
    const int link = bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(object_.program(program)));
    if (link < 0)
        fail(fmt::format("cannot attach to the tracepoint {}: {}", tracepoint, errno_text(-link)),
             hint_for_refusal(-link, current_circumstances()));
    links_.emplace_back(link);
}

void Runtime::seed(const std::vector<int>& pids) {
    const u32 followed = 1;
    for (const int pid : with_descendants(pids))
        if (pid != getpid() && bpf_map_update_elem(bpf_map__fd(object_.map("probec_seeds")), &pid,
                                                   &followed, BPF_ANY) != 0)
            fail_errno(fmt::format("cannot follow process {}", pid), "trace all tasks with -a");
}

volatile probec_state& Runtime::state() const {
    return *reinterpret_cast<volatile probec_state*>(state_.bytes().data());
}

int Runtime::wake_descriptor() const {
    return ring_buffer__epoll_fd(ring_.get());
}

bool Runtime::read_records(const std::function<void(Bytes)>& receive, size_t most) {
    receive_ = &receive;
    budget_ = most;
    ring_buffer__consume(ring_.get());
    if (failure_)
        std::rethrow_exception(std::exchange(failure_, nullptr));
    return budget_ == 0;
}

} // namespace probec
