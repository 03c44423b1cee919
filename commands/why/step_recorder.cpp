#include "commands/why/step_recorder.h"

#include "common/kernel/running.h"
#include "common/model/limits.h"

#include <algorithm>

namespace probec {
namespace {

// A function's own entry may be recorded before the probe that opens its call.
constexpr size_t steps_before_call = 128;
constexpr size_t most_tasks = 4096;

} // namespace

void StepRecorder::advance(u64 time) {
    if (time >= read_at_) {
        read_at_ = monotonic_time();
        const auto keep = [&](u32 task, const TracedStep& step) {
            waiting_.emplace_back(task, step);
        };
        std::ranges::copy(trace_.read(keep), std::back_inserter(gaps_));
        if (results_)
            results_->read(keep);
        std::ranges::stable_sort(waiting_, {}, [](const auto& one) { return one.second.time; });
        if (tasks_.size() > most_tasks)
            std::erase_if(tasks_, [](const auto& one) { return one.second.open_calls == 0; });
    }
    for (; !waiting_.empty() && waiting_.front().second.time < time; waiting_.pop_front())
        add(waiting_.front().first, waiting_.front().second);
}

void StepRecorder::add(u32 task, const TracedStep& step) {
    Task& own = tasks_[task];
    own.steps.push_back(step);
    if (own.steps.size() > (own.open_calls != 0 ? limits::traced_steps : steps_before_call)) {
        own.cut_at = own.open_calls != 0 ? own.steps.front().time : 0;
        own.steps.pop_front();
    }
}

StepRecorder::Steps StepRecorder::close(u32 task, u64 began, bool are_wanted) {
    Task& own = tasks_[task];
    Steps made;
    if (are_wanted) {
        const auto first = std::ranges::lower_bound(own.steps, began, {}, &TracedStep::time);
        made.steps.assign(first - std::min<ptrdiff_t>(first - own.steps.begin(), steps_before_call),
                          own.steps.end());
        const u64 ended = own.steps.empty() ? began : own.steps.back().time;
        made.has_gap = own.cut_at >= began || std::ranges::any_of(gaps_, [&](const Range& gap) {
                           return gap.begin <= ended && gap.end >= began;
                       });
    }
    own.open_calls -= std::min<size_t>(own.open_calls, 1);
    if (own.open_calls == 0)
        own.steps.clear();
    return made;
}

} // namespace probec
