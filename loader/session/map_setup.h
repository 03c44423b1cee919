// Fills in a script's maps before it runs: those with names special to perf, and `map:` terms.
#pragma once

#include "loader/ring.h"
#include "loader/script_object.h"
#include "loader/session/perf_buffers.h"

namespace probec {

constexpr const char* augmented_syscalls_map = "__augmented_syscalls__";

// perf's `map:NAME.value[...]=NUMBER` or `map:NAME.event[...]=EVENT`.
struct MapTerm {
    std::string text;
    std::string map;
    std::vector<Range> indexes; // empty: all indexes
    u64 value = 0;
    std::string event; // empty for `.value`
};

struct MapSetup {
    std::vector<MapTerm> terms;
    std::map<std::string, std::string> event_names; // name= alias to perf event
    std::vector<int> filtered_pids;                 // for a script's own pid_filter()
};

struct ScriptRing {
    Ring ring;
    u32 channel = 0;
};

// Also connects the scripts' own perf event arrays and ring buffers, unless they are pinned for
// another reader.
std::vector<ScriptRing> set_up_maps(const std::deque<ScriptObject>& scripts, const MapSetup& setup,
                                    PerfBuffers& perf_buffers);

// Whether `map` is one of perf's well-known helper maps, which summaries leave out.
bool is_set_up_by_name(std::string_view map);

} // namespace probec
