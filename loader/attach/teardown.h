#pragma once

#include "common/base/fd.h"

#include <vector>

namespace probec {

// Closes BPF links, each of which can take the kernel tens of milliseconds. Unless `waits` is set,
// a slow teardown is left to a background child process. Ctrl-C hands the rest to the child too.
void close_links(std::vector<Fd> links, bool waits);

} // namespace probec
