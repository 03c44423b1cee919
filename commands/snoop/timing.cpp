#include "commands/snoop/timing.h"

#include "common/base/report.h"

#include <fmt/core.h>

namespace probec {

void CallTimes::note_hit(u64 task, u64 time) {
    if (const u64 last = std::exchange(tasks_[task].last_hit, time); last != 0)
        least_gap_ = std::min(least_gap_, time - last);
}

void CallTimes::note_switch(u64 task, u64 time, bool is_leaving) {
    std::vector<Range>& absences = tasks_[task].absences;
    if (is_leaving)
        absences.push_back({time, 0});
    else if (!absences.empty() && absences.back().end == 0)
        absences.back().end = time;
}

void CallTimes::add_times(Value::Members& details, u64 task, Range times) const {
    u64 asleep = 0;
    if (const auto own = tasks_.find(task); own != tasks_.end())
        for (const Range& absence : own->second.absences)
            if (absence.end > times.begin && absence.begin < times.end)
                asleep += std::min(absence.end, times.end) - std::max(absence.begin, times.begin);
    details.push_back({"duration", {times.end - times.begin}});
    if (asleep != 0)
        details.push_back({"asleep", {asleep}});
}

void CallTimes::report_cost() const {
    if (least_gap_ != ~u64{0})
        inform(fmt::format(
            "the times include the probes: each event within a call adds {:.4f} ms or more",
            static_cast<double>(least_gap_) / 1e6));
}

} // namespace probec
