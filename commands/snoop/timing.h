// What a call's time is spent on besides its own code: being off the CPU, and the probes.
#pragma once

#include "output/event.h"

#include <unordered_map>

namespace probec {

class CallTimes {
public:
    // Takes each event of a task that is in a call, in order.
    void note_hit(u64 task, u64 time);
    void note_switch(u64 task, u64 time, bool is_leaving);
    void forget(u64 task) { tasks_.erase(task); }

    // Adds "duration" and, if the task was off the CPU, "asleep".
    void add_times(Value::Members& details, u64 task, Range times) const;
    // Tells the user the least that a probe was seen to add.
    void report_cost() const;

private:
    struct Task {
        u64 last_hit = 0;
        std::vector<Range> absences; // the last may be open, with an end of 0
    };

    std::unordered_map<u64, Task> tasks_;
    u64 least_gap_ = ~u64{0};
};

} // namespace probec
