#pragma once

#include "common/base/fd.h"

#include <functional>
#include <vector>

namespace probec {

// Runs `work` in a child process that outlives probec, with only the descriptors `kept`. Returns
// its process ID, or 0 if the fork fails.
int run_detached(const char* name, std::vector<int> kept, const std::function<void()>& work);

// Closes BPF links from several threads, whose waits for RCU grace periods then overlap.
void close_together(std::vector<Fd>& links);

// Closes BPF links, each of which can take the kernel tens of milliseconds. Unless `waits` is set,
// a slow teardown is left to a background child process. Ctrl-C hands the rest to the child too.
void close_links(std::vector<Fd> links, bool waits);

} // namespace probec
