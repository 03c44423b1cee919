#include "loader/perf_event.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "loader/environment.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loader/wrapped.h"
#include <atomic>
#include <bit>
#include <cstring>

namespace probec {
namespace {

struct NamedEvent {
    std::string_view name;
    u32 type;
    u64 config;
};

constexpr NamedEvent named_events[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    // Counted over all tasks of a CPU, task-clock equals cpu-clock.
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"bpf-output", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT},
};

} // namespace

Fd open_perf_event(perf_event_attr event, u32 cpu) {
    event.size = sizeof event;
    return Fd(
        static_cast<int>(syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::optional<perf_event_attr> perf_event_named(std::string_view name) {
    for (const NamedEvent& known : named_events)
        if (known.name == name)
            return perf_event_attr{.type = known.type, .config = known.config};
    if (const auto raw = name.starts_with('r') ? parse_number(name.substr(1), 16) : std::nullopt)
        return perf_event_attr{.type = PERF_TYPE_RAW, .config = *raw};
    return std::nullopt;
}

std::vector<std::string_view> perf_event_names() {
    std::vector<std::string_view> names;
    for (const NamedEvent& known : named_events)
        names.push_back(known.name);
    return names;
}

std::optional<PerfRing> PerfRing::open(perf_event_attr event, u32 cpu, u64 bytes) {
    const auto page = static_cast<u64>(getpagesize());
    bytes = std::bit_ceil(std::max(bytes, page));
    event.use_clockid = 1;
    event.clockid = CLOCK_MONOTONIC;
    event.watermark = 1;
    event.wakeup_watermark = static_cast<u32>(bytes / 4);
    PerfRing ring;
    event.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_LOST;
    ring.fd_ = open_perf_event(event, cpu);
    if (!ring.fd_ && errno == EINVAL) {
        event.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
        ring.fd_ = open_perf_event(event, cpu);
    }
    if (!ring.fd_ && errno == ENODEV)
        return std::nullopt;
    if (!ring.fd_)
        fail_for_call(fmt::format("cannot open a perf buffer on CPU {}", cpu));
    ring.memory_ = Mapping::shared(ring.fd_.get(), page + bytes);
    return ring;
}

bool PerfRing::is_alive() {
    struct {
        u64 count;
        u64 time_enabled;
        u64 lost;
    } now{};
    // On some machines, perf's clock moves only with the tick, which may take 10 ms.
    constexpr int most_milliseconds = 25;
    for (int waited = 0; is_alive_; waited++) {
        if (::read(fd_.get(), &now, sizeof now) <= 0)
            return true;
        lost_ = now.lost;
        if (std::exchange(time_enabled_, now.time_enabled) != now.time_enabled)
            return true;
        is_alive_ = waited < most_milliseconds;
        usleep(1000);
    }
    return false;
}

void PerfRing::read(const std::function<void(Bytes)>& receive) {
    auto& control = *reinterpret_cast<perf_event_mmap_page*>(memory_.bytes().data());
    const Bytes data = memory_.bytes().subspan(control.data_offset, control.data_size);
    const u64 head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
    std::vector<u8> joined;
    for (u64 tail = control.data_tail; tail != head;) {
        // Record sizes are multiples of 8, so a header never wraps around the buffer's end.
        perf_event_header header{};
        std::memcpy(&header, &data[tail % data.size()], sizeof header);
        receive(unwrapped(data, tail, header.size, joined));
        tail += header.size;
    }
    std::atomic_ref(control.data_tail).store(head, std::memory_order_release);
}

} // namespace probec
