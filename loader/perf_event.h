#pragma once

#include "common/base/fd.h"
#include "common/base/file.h"

#include <linux/perf_event.h>

#include <functional>

namespace probec {

// perf_event_open() for all tasks on one CPU. On failure the Fd is empty and errno is set.
Fd open_perf_event(perf_event_attr event, u32 cpu);

// Looks up a hardware or software event by perf's name, such as "cycles", or a raw one ("r1a8").
std::optional<perf_event_attr> perf_event_named(std::string_view name);
std::vector<std::string_view> perf_event_names();

// A perf event on one CPU, with its mmapped ring buffer.
class PerfRing {
public:
    // Returns nothing if the CPU is offline. Timestamps are from CLOCK_MONOTONIC.
    static std::optional<PerfRing> open(perf_event_attr event, u32 cpu, u64 bytes);

    [[nodiscard]] int descriptor() const { return fd_.get(); }
    // False once the CPU has gone offline, which stops the event for good. It compares time_enabled
    // with that of the previous call, so noticing can take two calls.
    bool is_alive();
    // PERF_FORMAT_LOST as of the last is_alive(). Always 0 before Linux 6.0, which lacks it.
    [[nodiscard]] u64 lost() const { return lost_; }
    // Passes on each waiting record, with its header.
    void read(const std::function<void(Bytes)>& receive);

private:
    Fd fd_;
    Mapping memory_;
    u64 time_enabled_ = 0;
    bool is_alive_ = true;
    u64 lost_ = 0;
};

} // namespace probec
