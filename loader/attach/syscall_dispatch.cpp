#include "loader/attach/syscall_dispatch.h"

#include "common/base/embedded.h"
#include "common/base/error.h"
#include "common/kernel/facts.h"
#include "common/kernel/tracefs.h"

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

Attachment attach_syscall_dispatch(const AttachRequest& request) {
    const AttachPoint& point = request.points[0];
    // Attach briefly to the real tracepoint: only then does the kernel check that the handler reads
    // no further than that tracepoint's fields.
    if (point.uses_context)
        if (const int error = mechanism::tracepoint.attach(request).error; error != 0)
            return {{}, error};
    return request.dispatch.add(point.site->trigger, request.program,
                                static_cast<u32>(point.site_index));
}

} // namespace

const Mechanism mechanism::syscall_dispatch{.name = "raw_syscalls dispatch",
                                            .program_type = BPF_PROG_TYPE_TRACEPOINT,
                                            .attach = attach_syscall_dispatch,
                                            .fallback = &tracepoint};

CallNumbers::CallNumbers() {
    if (running_kernel().has(Feature::KallsymsHelper))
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

Attachment SyscallDispatch::add_dispatcher(const std::string& tracepoint) {
    const auto format = tracepoint_format(tracepoint);
    if (!format || dispatchers_.size() == PROBEC_DISPATCHERS)
        return {{}, ENOSPC};
    const auto narrow = narrow_call_flag(runtime_.dwarf_members());
    if (!narrow)
        return {{}, EOPNOTSUPP};
    LibbpfObject object = open_without("probec_number");
    bpf_map__set_initial_value(object.map(".rodata"), &*narrow, sizeof *narrow);
    object.load();
    const AttachPoint table{.site_index = dispatchers_.size() * PROBEC_DISPATCHED_CALLS,
                            .cookie_flags = PROBEC_COOKIE_DISPATCHED};
    Attachment attachment = link_tracepoint(
        format->id, bpf_program__fd(object.program("probec_dispatch")), table.cookie());
    if (attachment.link)
        dispatchers_.push_back({std::move(object), tracepoint});
    return attachment;
}

Attachment SyscallDispatch::add(const Trigger& trigger, int program, u32 site) {
    // As in "syscalls:sys_enter_openat".
    const size_t name_at = trigger.name.find('_', trigger.name.find('_') + 1) + 1;
    const std::string tracepoint = "raw_" + trigger.name.substr(0, name_at - 1);
    const auto number = numbers_->find(trigger.name.substr(name_at));
    if (!number || *number >= PROBEC_DISPATCHED_CALLS)
        return {{}, ENOENT};
    const auto has_room = [&](const Dispatcher& one) {
        return one.tracepoint == tracepoint && !one.numbers.contains(*number);
    };
    const auto index =
        static_cast<u32>(std::ranges::find_if(dispatchers_, has_room) - dispatchers_.begin());
    Attachment attachment =
        index == dispatchers_.size() ? add_dispatcher(tracepoint) : Attachment{};
    if (attachment.error != 0)
        return attachment;
    Dispatcher& dispatcher = dispatchers_[index];
    const u32 key = (index * PROBEC_DISPATCHED_CALLS) + *number;
    set_entry(runtime_.call_sites(), &key, &site);
    attachment.error = -bpf_map_update_elem(bpf_map__fd(dispatcher.object.map("probec_targets")),
                                            &*number, &program, BPF_ANY);
    if (attachment.error == 0)
        dispatcher.numbers.insert(*number);
    return attachment;
}

std::vector<int> SyscallDispatch::programs() const {
    std::vector<int> all;
    all.reserve(dispatchers_.size());
    for (const Dispatcher& dispatcher : dispatchers_)
        all.push_back(bpf_program__fd(dispatcher.object.program("probec_dispatch")));
    return all;
}

} // namespace probec
