#include "commands/tracing/overhead.h"

#include "common/base/report.h"
#include "common/base/text.h"
#include "common/kernel/running.h"
#include "loader/environment.h"
#include "loader/programs.h"
#include "output/decode.h"

#include <fmt/core.h>

#include <fstream>

namespace probec {
namespace {

constexpr double warning_percent = 50;

} // namespace

OverheadWatch::OverheadWatch(const Plan& plan, Loader& loader, double most_percent)
    : plan_(plan), loader_(loader), most_percent_(most_percent) {
    if (most_percent != 0 && !Fd(bpf_enable_stats(BPF_STATS_RUN_TIME)))
        fail_errno("--max-overhead cannot have the handlers timed",
                   "that takes CAP_SYS_ADMIN: run it with sudo");
}

// The columns are user, nice, system, idle, iowait, irq and softirq.
OverheadWatch::CpuTimes OverheadWatch::read_cpu_times() {
    std::ifstream file("/proc/stat");
    std::string label;
    file >> label;
    CpuTimes times;
    for (const bool in_kernel : {false, false, true, false, false, true, true}) {
        u64 ticks = 0;
        file >> ticks;
        times.all += ticks;
        times.kernel += in_kernel ? ticks : 0;
    }
    return times;
}

std::map<size_t, u64> OverheadWatch::run_times() const {
    std::map<size_t, u64> times;
    for (const PlannedSite& planned : plan_.sites)
        if (planned.variant && planned.site.trigger.is_attached() &&
            times.try_emplace(*planned.variant).second)
            for (const Loader::Program& program : loader_.programs_of(planned))
                times[*planned.variant] += program_info(program.fd).run_time_ns;
    return times;
}

// Sites that share a program are timed together.
std::string OverheadWatch::describe(size_t variant, double percent) const {
    std::vector<std::string> names;
    for (const PlannedSite& planned : plan_.sites)
        if (planned.variant == variant)
            names.push_back(site_name(planned.site));
    return fmt::format("{} at {}, with {:.1f}%",
                       plan_.probes[plan_.variants[variant].probe].probe.name,
                       join_some(std::move(names), 3), percent);
}

void OverheadWatch::check() {
    constexpr u64 checks_per_spell = 10;
    if (timing_)
        end_spell();
    if (++checks_ % checks_per_spell != 0 || (has_warned_ && most_percent_ == 0))
        return;
    const CpuTimes before = std::exchange(cpu_times_, read_cpu_times());
    // /proc/stat is sampled at timer ticks, and so is too coarse for a small --max-overhead.
    const double least_percent = most_percent_ != 0 ? 0 : warning_percent * 0.8;
    if (static_cast<double>(cpu_times_.kernel - before.kernel) * 100 >=
        static_cast<double>(cpu_times_.all - before.all) * least_percent)
        begin_spell();
}

void OverheadWatch::begin_spell() {
    times_before_ = run_times();
    timing_ = Fd(bpf_enable_stats(BPF_STATS_RUN_TIME));
    spell_began_ = monotonic_time();
}

void OverheadWatch::end_spell() {
    const double available = static_cast<double>(monotonic_time() - spell_began_) *
                             static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
    const std::map<size_t, u64> times = run_times();
    timing_ = Fd();
    std::multimap<double, size_t, std::greater<>> hottest;
    double total = 0;
    for (const auto& [variant, time] : times)
        if (const u64 before = times_before_[variant]; time > before)
            total += hottest.emplace(static_cast<double>(time - before) * 100 / available, variant)
                         ->first;
    if (total > warning_percent && !std::exchange(has_warned_, true)) {
        Diagnostic warning =
            diagnose(fmt::format("the handlers take {:.0f}% of this machine's CPU time", total));
        for (const auto& [percent, variant] : hottest)
            if (warning.notes.size() < 3)
                warning.notes.push_back(describe(variant, percent));
        warning.notes.emplace_back("lighten them, or use --sample or --max-overhead");
        warn(warning);
    }
    for (const auto& [percent, variant] : hottest) {
        if (most_percent_ == 0 || total <= most_percent_)
            break;
        loader_.disarm_variant(
            *std::ranges::find(plan_.sites, std::optional(variant), &PlannedSite::variant));
        switched_off_++;
        warn(fmt::format(
                 "switched off {} of the CPU time: the handlers took {:.1f}%, past --max-overhead",
                 describe(variant, percent), total),
             "its later hits are missing; --sample would thin them out instead");
        total -= percent;
    }
}

} // namespace probec
