// Per-CPU perf ring buffers, for bpf_perf_event_output() and for perf's task and mmap records.
#pragma once

#include "loader/map.h"
#include "loader/perf_event.h"
#include "loader/session/timeline.h"

#include <set>

namespace probec {

class ScriptObject;

// One of a script's outputs, whose index is the `site` of its records.
struct Channel {
    std::string name;
    const ScriptObject* script = nullptr; // set, with `map`, if probec reads the map unasked
    std::string map;
    bool is_ring = false;
};

class PerfBuffers {
public:
    explicit PerfBuffers(u64 buffer_bytes) : buffer_bytes_(buffer_bytes) {}

    // Opens `event` on each CPU in `slots`, and stores it in that slot of the perf event array
    // `map`. Samples of a "bpf-output" event are reported as `channel`.
    void connect(const Map& map, const std::vector<u32>& slots, const std::string& event,
                 const Channel& channel);
    // Gives a channel its index, which a ring buffer needs too.
    u32 index_of(const Channel& channel);
    // Also opens the perf events whose fork, comm and mmap records keep a TaskTable up to date.
    void watch_tasks(bool with_mappings);

    void read(Timeline& timeline);
    // CPU hotplug: a perf event stops for good when its CPU goes offline. This reopens the events
    // of CPUs that are online again, and returns whether there were any.
    bool revive(Timeline& timeline);
    [[nodiscard]] std::vector<int> descriptors() const;
    [[nodiscard]] const std::vector<Channel>& channels() const { return channels_; }
    [[nodiscard]] u64 lost() const;
    [[nodiscard]] const std::set<u32>& revived_cpus() const { return revived_cpus_; }

private:
    struct Source {
        perf_event_attr event;
        u32 cpu = 0;
        u64 bytes = 0;
        std::optional<u32> channel; // index in channels_; none for task records
        std::optional<PerfRing> ring;
        std::vector<Map> maps; // perf event arrays that hold this event
        u64 lost = 0;          // sum of its PERF_RECORD_LOST records
    };

    Source& output_for(const perf_event_attr& event, u32 channel, u32 cpu);
    Source& add(Source source);
    static void read(Source& source, Timeline& timeline);
    static u64 lost_by(const Source& source);

    u64 buffer_bytes_;
    std::vector<Channel> channels_;
    std::vector<Source> sources_;
    std::vector<Fd> counters_;
    std::set<u32> revived_cpus_;
    u64 lost_before_ = 0; // records lost by rings that revive() replaced
};

} // namespace probec
