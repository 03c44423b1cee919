// perf's buffers, which scripts written for perf send their output to.
#pragma once

#include "loader/map.h"
#include "loader/perf_event.h"
#include "tracer/timeline.h"

namespace probec {

class Channels {
public:
    explicit Channels(u64 buffer_bytes) : buffer_bytes_(buffer_bytes) {}

    // Gives each of `slots` of a perf event array that CPU's event. What is sent to a "bpf-output"
    // event is read under `name`.
    void connect(const Map& map, const std::vector<u32>& slots, const std::string& event,
                 const std::string& name);
    // Also reads the records that a TaskTable needs.
    void watch_tasks(bool with_mappings);

    void read(Timeline& timeline);
    [[nodiscard]] std::vector<int> descriptors() const;
    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
    [[nodiscard]] u64 lost() const { return lost_; }

private:
    struct Source {
        PerfRing ring;
        std::optional<u32> channel; // none for the tasks' records
    };

    int output_for(const perf_event_attr& event, const std::string& name, u32 cpu);

    u64 buffer_bytes_;
    std::vector<std::string> names_;
    std::vector<Source> sources_;
    std::vector<Fd> counters_;
    u64 lost_ = 0;
};

} // namespace probec
