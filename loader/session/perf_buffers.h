// perf's buffers, which scripts written for perf send their output to.
#pragma once

#include "loader/map.h"
#include "loader/perf_event.h"
#include "loader/session/timeline.h"

#include <set>

namespace probec {

class PerfBuffers {
public:
    explicit PerfBuffers(u64 buffer_bytes) : buffer_bytes_(buffer_bytes) {}

    // Gives each of `slots` of a perf event array that CPU's event. What is sent to a "bpf-output"
    // event is read under `name`.
    void connect(const Map& map, const std::vector<u32>& slots, const std::string& event,
                 const std::string& name);
    // Also reads the records that a TaskTable needs.
    void watch_tasks(bool with_mappings);

    void read(Timeline& timeline);
    // A CPU that goes offline loses its events. This gives new ones to those that are online again,
    // and says whether there were any.
    bool revive(Timeline& timeline);
    [[nodiscard]] std::vector<int> descriptors() const;
    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
    [[nodiscard]] u64 lost() const;
    [[nodiscard]] const std::set<u32>& revived_cpus() const { return revived_cpus_; }

private:
    struct Source {
        perf_event_attr event;
        u32 cpu = 0;
        u64 bytes = 0;
        std::optional<u32> channel; // none for the tasks' records
        std::optional<PerfRing> ring;
        std::vector<Map> maps; // that hold it
        u64 lost = 0;          // by the ring's own records
    };

    Source& output_for(const perf_event_attr& event, const std::string& name, u32 cpu);
    Source& add(Source source);
    static void read(Source& source, Timeline& timeline);
    static u64 lost_by(const Source& source);

    u64 buffer_bytes_;
    std::vector<std::string> names_;
    std::vector<Source> sources_;
    std::vector<Fd> counters_;
    std::set<u32> revived_cpus_;
    u64 lost_before_ = 0; // by rings that are gone
};

} // namespace probec
