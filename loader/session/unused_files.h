// Warns about a program or library whose uprobes could not fire, because nothing ran or loaded it.
#pragma once

#include "common/base/fd.h"
#include "prologue/plan.h"

#include <map>

namespace probec {

class UnusedFiles {
public:
    // Construct just before tracing. With -p, it warns at once of a file that is not mapped.
    UnusedFiles(const Plan& plan, const std::vector<int>& pids, bool traces_everything);

    // Adds a warning for each file that was neither mapped at the start nor opened since.
    void add_to(std::vector<Diagnostic>& warnings);

private:
    Fd opens_;
    std::map<int, std::string> unmapped_; // paths, by inotify watch descriptor
};

} // namespace probec
