#include "commands/watch/watchpoints.h"

#include "common/arch/arch.h"
#include "common/base/embedded.h"
#include "common/base/error.h"
#include "loader/environment.h"
#include "loader/perf_event.h"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include <bit>

namespace probec {

std::span<const EmbeddedFile> writes_object();

namespace {

perf_event_attr watchpoint_on(Range bytes, bool is_disabled) {
    perf_event_attr event{.type = PERF_TYPE_BREAKPOINT, .size = sizeof event};
    event.sample_period = 1;
    event.disabled = is_disabled;
    event.bp_type = HW_BREAKPOINT_W;
    event.bp_addr = bytes.begin;
    event.bp_len = bytes.end - bytes.begin;
    return event;
}

} // namespace

Watchpoints::Watchpoints(Runtime& runtime, size_t wanted, bool sees_frees)
    : object_("probec", bytes_of(writes_object()[0].text())) {
    constexpr Range anywhere{4096, 4097};
    if (host_arch().kernel.hardware_breakpoints == 0)
        fail(fmt::format(
                 "a watchpoint on {} fires before the write, so it cannot show the new value",
                 host_arch().name),
             "probe the instructions that write the member instead, with 'struct TYPE.MEMBER' as "
             "the point");
    runtime.load_sharing_maps(object_);
    settings_ = Mapping::shared(bpf_map__fd(object_.map(".data")), sizeof(probec_watch_settings));
    for (bool has_room = true;
         has_room && events_.size() < std::min<size_t>(wanted, PROBEC_WATCHPOINTS);) {
        std::vector<Fd> own;
        for (u32 cpu = 0; cpu < possible_cpus() && has_room; cpu++)
            if (Fd event = open_perf_event(watchpoint_on(anywhere, true), cpu))
                own.push_back(std::move(event));
            else if (errno != ENODEV && errno != ENOSPC) // the first is for an offline CPU
                fail_for_call("cannot open a hardware watchpoint");
            else
                has_room = errno != ENOSPC;
        bpf_link_create_opts options{};
        options.sz = sizeof options;
        options.perf_event.bpf_cookie = events_.size();
        for (size_t i = 0; has_room && i < own.size(); i++) {
            Fd link(bpf_link_create(bpf_program__fd(object_.program("probec_written")),
                                    own[i].get(), BPF_PERF_EVENT, &options));
            if (!link)
                fail_for_call("cannot attach to a hardware watchpoint");
            links_.push_back(std::move(link));
        }
        if (has_room)
            events_.push_back(std::move(own));
    }
    if (events_.empty())
        fail("the processor's four debug registers are used up",
             "stop the other watch, debugger or perf that has them");
    if (!sees_frees)
        return;
    settings().object_size_at =
        find_member(runtime.dwarf_members(), "kmem_cache", "object_size").value_or(0);
    runtime.attach(object_, "probec_kfree", "kfree");
    runtime.attach(object_, "probec_cache_free", "kmem_cache_free");
}

volatile probec_watch_settings& Watchpoints::settings() const {
    return *reinterpret_cast<volatile probec_watch_settings*>(settings_.bytes().data());
}

void Watchpoints::watch(size_t number, Range bytes, u64 object) {
    settings().watchpoints[number].word = bytes.begin & ~u64{7};
    settings().watchpoints[number].object = object;
    perf_event_attr event = watchpoint_on(bytes, false);
    for (const Fd& own : events_[number])
        if (ioctl(own.get(), PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &event) != 0)
            fail_errno(fmt::format("cannot watch the address {:#x}", bytes.begin),
                       "run it as root; the kernel also refuses its own entry code's data");
}

void Watchpoints::stop(size_t number) {
    for (const Fd& own : events_[number])
        ioctl(own.get(), PERF_EVENT_IOC_DISABLE, 0);
    settings().watchpoints[number].word = 0;
    settings().watchpoints[number].object = 0;
}

u64 Watchpoints::finish() {
    u64 total = 0;
    for (size_t number = 0; number < events_.size(); number++)
        stop(number);
    for (const std::vector<Fd>& all : events_)
        for (const Fd& own : all)
            if (u64 count = 0; read(own.get(), &count, sizeof count) > 0)
                total += count;
    return total - std::min(total, u64{settings().runs});
}

std::optional<u64> Watchpoints::peek(u64 address) {
    settings().peeked = address;
    bpf_test_run_opts options{};
    options.sz = sizeof options;
    if (bpf_prog_test_run_opts(bpf_program__fd(object_.program("probec_peek")), &options) != 0)
        fail_for_call("cannot read the kernel's memory");
    return options.retval == 0 ? std::optional<u64>(u64{settings().peeked}) : std::nullopt;
}

std::vector<Range> Watchpoints::pieces_of(Range bytes) {
    std::vector<Range> pieces;
    while (bytes.begin < bytes.end) {
        const u64 size = std::min(std::bit_floor(bytes.end - bytes.begin),
                                  u64{1} << std::countr_zero(bytes.begin | 8));
        pieces.push_back({bytes.begin, bytes.begin + size});
        bytes.begin += size;
    }
    return pieces;
}

} // namespace probec
