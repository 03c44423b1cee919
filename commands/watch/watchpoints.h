// The processor's debug registers, as watchpoints on the kernel's memory on every CPU.
//
// They are all reserved at the start and pointed at an address later. Reserving one waits for an
// RCU grace period, which cannot end while the probe that found the object waits for its watch.
#pragma once

#include "commands/watch/bpf/shared.h"
#include "loader/runtime.h"

#include <linux/perf_event.h>

namespace probec {

class Watchpoints {
public:
    // It reserves up to `wanted`, and fails if there is none. With `sees_frees`, an object's free
    // is recorded too.
    Watchpoints(Runtime& runtime, size_t wanted, bool sees_frees);

    [[nodiscard]] size_t count() const { return events_.size(); }
    // `bytes` must be one of pieces_of(). `object` is as in probec_watchpoint.
    void watch(size_t number, Range bytes, u64 object);
    void stop(size_t number);
    // Stops them all. Returns how often one fired and the kernel did not run the program.
    u64 finish();
    // Nothing if the memory cannot be read.
    std::optional<u64> peek(u64 address);

    // The aligned ranges of 1, 2, 4 or 8 bytes that make up `bytes`.
    static std::vector<Range> pieces_of(Range bytes);

private:
    [[nodiscard]] volatile probec_watch_settings& settings() const;

    LibbpfObject object_;
    Mapping settings_;
    std::vector<std::vector<Fd>> events_; // for each CPU
    std::vector<Fd> links_;
};

} // namespace probec
