#pragma once

#include "common/base/fd.h"

#include <vector>

namespace probec {

// Closing a probe takes the kernel tens of milliseconds. What would keep the user waiting is left
// to a child process, unless the caller `waits`; Ctrl-C ends that wait too.
void close_links(std::vector<Fd> links, bool waits);

} // namespace probec
