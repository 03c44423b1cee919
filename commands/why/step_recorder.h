// Keeps what each task does in the kernel during the calls that may need explaining.
#pragma once

#include "commands/why/result_probes.h"

#include <deque>
#include <unordered_map>

namespace probec {

class StepRecorder {
public:
    StepRecorder(FunctionTrace& trace, std::unique_ptr<ResultProbes> results)
        : trace_(trace), results_(std::move(results)) {}

    // Takes in the steps before `time`. The other functions work on those.
    void advance(u64 time);
    void add(u32 task, const TracedStep& step);
    void open(u32 task) { tasks_[task].open_calls++; }

    struct Steps {
        std::vector<TracedStep> steps; // from a little before the call
        bool has_gap = false;
    };
    // Ends the task's call that began at `began`, and gives its steps if they `are_wanted`.
    Steps close(u32 task, u64 began, bool are_wanted);

private:
    struct Task {
        std::deque<TracedStep> steps;
        size_t open_calls = 0;
        u64 cut_at = 0; // the time up to which the steps of a call were dropped
    };

    FunctionTrace& trace_;
    std::unique_ptr<ResultProbes> results_;
    u64 read_at_ = 0;
    std::deque<std::pair<u32, TracedStep>> waiting_; // in time order
    std::vector<Range> gaps_;
    std::unordered_map<u32, Task> tasks_;
};

} // namespace probec
