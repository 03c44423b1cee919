// Tells of a program or library whose probes could not fire, because nothing ran it.
#pragma once

#include "common/base/fd.h"
#include "prologue/plan.h"

#include <map>

namespace probec {

class UnusedFiles {
public:
    // Just before the run. It warns at once of a file that none of `pids` maps.
    UnusedFiles(const Plan& plan, const std::vector<int>& pids, bool traces_everything);

    // Adds a warning for each file that was neither mapped at the start nor opened since.
    void add_to(std::vector<Diagnostic>& warnings);

private:
    Fd opens_;
    std::map<int, std::string> unmapped_; // by inotify's number for the watch
};

} // namespace probec
