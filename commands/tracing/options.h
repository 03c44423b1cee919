#pragma once

#include "loader/attach/mechanism_choice.h"
#include "loader/runtime.h"

#include "loader/session/map_setup.h"
#include "output/options.h"
#include <map>

namespace probec {

struct TraceOptions {
    std::vector<std::string> command;
    std::vector<std::string> own_arguments; // for a recording's header
    std::vector<int> pids;
    std::vector<int> filtered_pids;
    bool all_tasks = false;
    bool follows_children = true;
    bool admits_all = false;   // trace all tasks, and set is_followed in each record
    bool reads_kernel = false; // the kernel's addresses are needed, even without a site in it
    bool waits_for_detach = false;
    bool holds_events = false; // events are held back, so the first printed may not be the earliest
    double duration = 0;
    u64 buffer_kib = 0; // 0: a default that depends on what is traced
    StackOptions stacks;
    u64 interval_ms = 0;
    std::optional<bool> shows_maps; // unset: on standard error, unless there is an interval
    std::string pin_directory;
    std::vector<MapTerm> map_terms;
    std::vector<Setting> settings;
    std::vector<std::string> event_types;
    std::map<std::string, std::string> event_names; // name= alias to perf event
    MechanismChoice mechanism = MechanismChoice::KprobeMulti;
    bool reports_mechanism = false; // say which sites do not use it
    double max_overhead = 0;        // in percent of all CPUs; 0: no limit
    bool verbose = false;
    bool is_quiet = false;
    OutputOptions output;

    [[nodiscard]] bool traces_everything() const {
        return pids.empty() && (command.empty() || all_tasks);
    }
};

} // namespace probec
