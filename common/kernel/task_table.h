// Each task's comm and each process's executable mappings, as they were at the time of an event.
//
// /proc shows only the present, and nothing of a process that has exited. So the table starts from
// /proc, then applies perf's FORK, COMM, MMAP2 and EXIT records in time order.
#pragma once

#include "common/base/ints.h"

#include <linux/perf_event.h>

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

namespace probec {

struct Region {
    Range addresses;
    u64 file_offset = 0;
    std::string path;     // or "[vdso]" and the like
    std::string build_id; // if the kernel gave it
};

class TaskTable {
public:
    // The dummy perf event that produces the records for `apply`. Each ends with a timestamp.
    static perf_event_attr event(bool with_mappings);

    void read_proc(bool with_mappings);
    void apply(Bytes record);

    // Empty for a task that is not known.
    [[nodiscard]] std::string name_of(u32 tid) const;
    [[nodiscard]] const Region* region_at(u32 pid, u64 address) const;

private:
    using Regions = std::map<u64, Region>; // keyed by end address

    void add_region(u32 pid, Region region);
    void note_exit(u32 tid);

    std::unordered_map<u32, std::string> names_;
    std::unordered_map<u32, std::shared_ptr<Regions>> regions_; // copy-on-write after a fork
    std::deque<u32> exited_;
};

} // namespace probec
