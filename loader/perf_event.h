#pragma once

#include "common/base/fd.h"
#include "common/base/file.h"

#include <linux/perf_event.h>

#include <functional>

namespace probec {

// For all tasks on one CPU. After a failure there is no descriptor, and errno says why.
Fd open_perf_event(perf_event_attr event, u32 cpu);

// perf's name for a hardware or software event, such as "cycles", or a raw one, as in "r1a8".
std::optional<perf_event_attr> perf_event_named(std::string_view name);
std::vector<std::string_view> perf_event_names();

// An event on one CPU, with the buffer that the kernel writes its records to.
class PerfRing {
public:
    // Nothing if the CPU is offline. Times are CLOCK_MONOTONIC's.
    static std::optional<PerfRing> open(perf_event_attr event, u32 cpu, u64 bytes);

    [[nodiscard]] int descriptor() const { return fd_.get(); }
    // False once its CPU has been offline, which is for good. It has to be asked twice to tell.
    bool is_alive();
    // As of that question. Zero before Linux 6.0, where only later records tell of lost ones.
    [[nodiscard]] u64 lost() const { return lost_; }
    // Passes on each waiting record, with its header.
    void read(const std::function<void(Bytes)>& receive);

private:
    Fd fd_;
    Mapping memory_;
    u64 time_enabled_ = 0;
    u64 lost_ = 0;
};

} // namespace probec
