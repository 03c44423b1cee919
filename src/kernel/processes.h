#pragma once

#include <optional>
#include <set>
#include <vector>

namespace probec {

// The process that a thread is in, or nothing if there is no such thread.
std::optional<int> process_of(int thread);
// The sshd or terminal emulator that probec runs under, if any.
std::optional<int> terminal_ancestor();
std::set<int> with_descendants(const std::vector<int>& pids);

} // namespace probec
