#include "loader/attach.h"

#include "base/error.h"
#include "base/file.h"
#include "kernel/running.h"
#include "loader/environment.h"
#include "loader/perf_event.h"

#include <bpf/bpf.h>
#include <sched.h>

namespace probec {
namespace {

perf_event_attr probe_event(bool in_program, bool as_return_probe) {
    static const u32 kprobe = pmu_type("kprobe").value_or(PERF_TYPE_MAX);
    static const u32 uprobe = pmu_type("uprobe").value_or(PERF_TYPE_MAX);
    return {.type = in_program ? uprobe : kprobe, .config = as_return_probe ? 1U : 0U};
}

Attachment from_result(int link) {
    return {Fd(link), link < 0 ? -link : 0};
}

// The program runs for every task on every CPU, whichever of them the event names. That one only
// has to be online now.
Attachment attach_to(const perf_event_attr& event, int program, u64 cookie) {
    const Fd probe = open_perf_event(event, static_cast<u32>(sched_getcpu()));
    if (!probe)
        return {{}, errno};
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.perf_event.bpf_cookie = cookie;
    return from_result(bpf_link_create(program, probe.get(), BPF_PERF_EVENT, &options));
}

} // namespace

std::optional<u64> AddressBook::find(const Target& target, const Anchored& place) {
    std::optional<u64> base;
    if (place.base.empty()) {
        if (!running_text_)
            running_text_ = kernel_symbol_address("_text");
        if (const auto& text = *running_text_)
            base = *text - linked_text_;
    } else if (target.kind == Target::Kind::Module) {
        base = module_section_address(target.name, place.base);
    }
    if (!base && !place.base.empty() && !place.base.starts_with('.'))
        base = kernel_symbol_address(place.base, target.name);
    return base ? std::optional(*base + place.offset) : std::nullopt;
}

u64 AddressBook::require(const Target& target, const Anchored& place) {
    const auto address = find(target, place);
    if (!address)
        fail("the kernel hides an address that this probe needs",
             "run it as root, after 'sysctl kernel.kptr_restrict=1'");
    return *address;
}

Attachment attach(const Target& target, const Anchored& place, bool as_return_probe,
                  AddressBook& addresses, int program, u64 cookie) {
    perf_event_attr event = probe_event(target.kind == Target::Kind::Program, as_return_probe);

    // An address cannot be mistaken for a namesake, and spares the kernel a search by name.
    std::string name;
    Mapping code;
    event.config2 = place.offset;
    if (target.kind == Target::Kind::Program) {
        name = target.name;
        // The kernel examines the instruction only as it puts a breakpoint into some process, and
        // says nothing if it refuses it after the attach. This mapping makes it do so now.
        code = Mapping::of_file(name, false);
    } else if (const auto address = addresses.find(target, place)) {
        event.config2 = *address;
    } else if (place.base.empty()) {
        name = "_text";
        event.config2 = place.offset - target.text_address;
    } else if (!place.base.starts_with('.')) {
        name = (target.name.empty() ? "" : target.name + ':') + place.base;
    } else if (!module_is_loaded(target.name)) {
        return {{}, ENOENT};
    } else {
        addresses.require(target, place);
    }
    event.config1 = name.empty() ? 0 : reinterpret_cast<u64>(name.c_str());
    return attach_to(event, program, cookie);
}

Attachment attach(const Hook& hook, int program, u64 cookie) {
    if (hook.kind == Hook::Kind::Tracepoint)
        return attach_to({.type = PERF_TYPE_TRACEPOINT, .config = hook.number}, program, cookie);
    if (hook.kind == Hook::Kind::Kprobe || hook.kind == Hook::Kind::Kretprobe) {
        perf_event_attr event = probe_event(false, hook.kind == Hook::Kind::Kretprobe);
        event.config1 = reinterpret_cast<u64>(hook.name.c_str());
        event.config2 = hook.number;
        return attach_to(event, program, cookie);
    }
    // The other kinds were given their targets as they were loaded.
    return from_result(bpf_raw_tracepoint_open(
        hook.kind == Hook::Kind::RawTracepoint ? hook.name.c_str() : nullptr, program));
}

Attachment attach_many(std::span<const unsigned long> addresses, std::span<const __u64> cookies,
                       int program) {
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.kprobe_multi.cnt = static_cast<u32>(addresses.size());
    options.kprobe_multi.addrs = addresses.data();
    options.kprobe_multi.cookies = cookies.data();
    return from_result(bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options));
}

u64 skipped_hits(const Fd& link) {
    // struct bpf_link_info, as far as older headers lack it. An older kernel leaves zeros.
    struct {
        u32 type;
        u32 ids[3];
        u32 event_type;
        u32 unused[3];
        u64 missed_by_multi;
        u64 address;
        u64 missed_by_kprobe;
    } info{};
    // A return probe's count is of calls without a slot, and those are counted already.
    constexpr u32 plain_kprobe = 3;
    u32 size = sizeof info;
    bpf_obj_get_info_by_fd(link.get(), &info, &size);
    if (info.type == BPF_LINK_TYPE_KPROBE_MULTI)
        return info.missed_by_multi;
    return info.type == BPF_LINK_TYPE_PERF_EVENT && info.event_type == plain_kprobe
               ? info.missed_by_kprobe
               : 0;
}

} // namespace probec
