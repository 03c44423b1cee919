// Watches the share of the machine's CPU time that the handlers take.
//
// The kernel times BPF programs only on request, which makes each hit dearer. So that is asked for
// only a tenth of the time, and without a limit only while the kernel is busy enough to matter. The
// time is the programs' own, without the breakpoint or trampoline that leads to them.
#pragma once

#include "loader/loader.h"

namespace probec {

class OverheadWatch {
public:
    static constexpr u64 period = 100'000'000; // at which to call `check`, in nanoseconds

    // `most_percent` is 0 without --max-overhead.
    OverheadWatch(const Plan& plan, Loader& loader, double most_percent);

    void check();
    // The number of variants.
    [[nodiscard]] size_t switched_off() const { return switched_off_; }

private:
    struct CpuTimes {
        u64 kernel = 0;
        u64 all = 0;
    };
    static CpuTimes read_cpu_times();
    [[nodiscard]] std::map<size_t, u64> run_times() const; // by variant
    [[nodiscard]] std::string describe(size_t variant, double percent) const;
    void begin_spell();
    void end_spell();

    const Plan& plan_;
    Loader& loader_;
    double most_percent_;
    CpuTimes cpu_times_ = read_cpu_times();
    u64 checks_ = 0;
    Fd timing_; // the kernel times all programs while this is open
    u64 spell_began_ = 0;
    std::map<size_t, u64> times_before_;
    bool has_warned_ = false;
    size_t switched_off_ = 0;
};

} // namespace probec
