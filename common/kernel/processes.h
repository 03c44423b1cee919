#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace probec {

// The process that a thread is in, or nothing if there is no such thread.
std::optional<int> process_of(int thread);
// The sshd or terminal emulator that probec runs under, if any.
std::optional<int> terminal_ancestor();
// The processes that read probec's standard output through pipes, and the terminal that shows it.
std::vector<int> output_readers();
// Whether probec was started by that process, or by one of its descendants.
bool is_ancestor(int pid);
std::set<int> all_processes();
std::set<int> with_descendants(const std::vector<int>& pids);

struct MappedFile {
    std::string name; // the path that the process knew it by
    std::string path; // one that leads to it from here, even if it has been replaced or deleted
};

// The files that a process runs code from.
std::vector<MappedFile> mapped_code(int pid);

} // namespace probec
