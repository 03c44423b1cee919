#include "loader/call_dispatch.h"

#include "base/embedded.h"
#include "base/error.h"
#include "kernel/btf.h"
#include "kernel/features.h"
#include "kernel/tracefs.h"
#include "loader/environment.h"

#include <bpf/bpf.h>
#include <fmt/format.h>

#include <algorithm>

namespace probec {

std::span<const EmbeddedFile> dispatch_object();

namespace {

LibbpfObject open_without(const char* program) {
    LibbpfObject object("probec", bytes_of(dispatch_object()[0].text()));
    bpf_program__set_autoload(object.program(program), false);
    return object;
}

} // namespace

CallNumbers::CallNumbers() {
    if (kernel_btf_has_name("bpf_kallsyms_lookup_name").value_or(false))
        object_.emplace(open_without("probec_dispatch")).load();
}

std::optional<u32> CallNumbers::find(const std::string& name) const {
    probec_call_query query{{}, -1};
    fmt::format_to_n(query.symbol, sizeof query.symbol - 1, "__syscall_meta__{}", name);
    bpf_test_run_opts run{.sz = sizeof run, .ctx_in = &query, .ctx_size_in = sizeof query};
    if (!object_ ||
        bpf_prog_test_run_opts(bpf_program__fd(object_->program("probec_number")), &run) != 0 ||
        query.number < 0)
        return std::nullopt;
    return static_cast<u32>(query.number);
}

probec_narrow_flag narrow_call_flag(const btf* types) {
    const bool is_x86 = &host_arch() == &x86_64();
    const auto info = btf_member_offset(types, "task_struct", "thread_info");
    const auto word = btf_member_offset(types, "thread_info", is_x86 ? "status" : "flags");
    if (!info || !word)
        fail("this kernel's BTF does not say where a task's flags are", "upgrade probec");
    return {static_cast<u32>(*info + *word), is_x86 ? 0x2 : 1U << 22}; // TS_COMPAT, and TIF_32BIT
}

bool wants_dispatch(const Hook& hook) {
    return hook.kind == Hook::Kind::Tracepoint && hook.name.starts_with("syscalls:") &&
           syscall_tracepoints_can_be_preempted();
}

CallDispatch::CallDispatch(const Runtime& runtime)
    : runtime_(runtime), narrow_(narrow_call_flag(running_kernel_btf().get())) {}

bool CallDispatch::add_dispatcher(const std::string& tracepoint, std::vector<Fd>& links) {
    const auto format = tracepoint_format(tracepoint);
    if (!format || dispatchers_.size() == PROBEC_DISPATCHERS)
        return false;
    LibbpfObject object = open_without("probec_number");
    bpf_map__set_initial_value(object.map(".rodata"), &narrow_, sizeof narrow_);
    object.load();
    Attachment attachment =
        attach(Hook{Hook::Kind::Tracepoint, tracepoint, format->id},
               bpf_program__fd(object.program("probec_dispatch")),
               cookie_for(dispatchers_.size() * PROBEC_DISPATCHED_CALLS, PROBEC_COOKIE_DISPATCHED));
    if (!attachment.link)
        return false;
    links.push_back(std::move(attachment.link));
    dispatchers_.push_back({std::move(object), tracepoint});
    return true;
}

bool CallDispatch::add(const Hook& hook, int program, u32 site, std::vector<Fd>& links) {
    // As in "syscalls:sys_enter_openat".
    const size_t name_at = hook.name.find('_', hook.name.find('_') + 1) + 1;
    const std::string tracepoint = "raw_" + hook.name.substr(0, name_at - 1);
    const auto number = numbers_.find(hook.name.substr(name_at));
    if (!number || *number >= PROBEC_DISPATCHED_CALLS)
        return false;
    const auto has_room = [&](const Dispatcher& one) {
        return one.tracepoint == tracepoint && !one.numbers.contains(*number);
    };
    const auto index =
        static_cast<u32>(std::ranges::find_if(dispatchers_, has_room) - dispatchers_.begin());
    if (index == dispatchers_.size() && !add_dispatcher(tracepoint, links))
        return false;
    Dispatcher& dispatcher = dispatchers_[index];
    const u32 key = (index * PROBEC_DISPATCHED_CALLS) + *number;
    set_entry(runtime_.call_sites(), &key, &site);
    if (bpf_map_update_elem(bpf_map__fd(dispatcher.object.map("probec_targets")), &*number,
                            &program, BPF_ANY) != 0)
        return false;
    dispatcher.numbers.insert(*number);
    return true;
}

std::vector<int> CallDispatch::programs() const {
    std::vector<int> all;
    all.reserve(dispatchers_.size());
    for (const Dispatcher& dispatcher : dispatchers_)
        all.push_back(bpf_program__fd(dispatcher.object.program("probec_dispatch")));
    return all;
}

} // namespace probec
