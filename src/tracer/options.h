#pragma once

#include "loader/runtime.h"

#include <map>

namespace probec {

// perf's `map:NAME.value[...]=NUMBER` or `map:NAME.event[...]=EVENT`.
struct MapTerm {
    std::string text;
    std::string map;
    std::vector<Range> indexes; // none: all
    u64 value = 0;
    std::string event; // empty for a value
};

struct OutputOptions {
    enum class Layout : u8 { Text, Json, Folded, PerfScript, Perfetto, Html };
    Layout layout = Layout::Text;
    std::string recording; // a path, or "-"
    std::string page;      // a path for an HTML page, as well
    u64 max_events = 0;
    u64 max_per_probe = 0;
    u64 keep_last = 0; // print only so many, at the end
};

struct TraceOptions {
    std::vector<std::string> command;
    std::vector<std::string> own_arguments; // for a recording's header
    std::vector<int> pids;
    std::vector<int> filtered_pids;
    bool all_tasks = false;
    bool follows_children = true;
    bool admits_all = false; // and say in each record whether its task is followed
    bool waits_for_detach = false;
    bool holds_events = false; // so that the first to be printed may not be the earliest
    double duration = 0;
    u64 buffer_kib = 0; // 0: by what is traced
    StackOptions stacks;
    u64 interval_ms = 0;
    std::optional<bool> shows_maps; // unset: on standard error, unless there is an interval
    std::string pin_directory;
    std::vector<MapTerm> map_terms;
    std::map<std::string, std::string> event_names; // the user's name for one of perf's events
    bool verbose = false;
    bool is_quiet = false;
    OutputOptions output;

    [[nodiscard]] bool traces_everything() const {
        return pids.empty() && (command.empty() || all_tasks);
    }
};

} // namespace probec
