#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace probec {

// The thread's TGID, or nullopt if there is no such thread.
std::optional<int> process_of(int thread);
// The sshd or terminal emulator that probec runs under, if any.
std::optional<int> terminal_ancestor();
// The processes that read probec's standard output through pipes, and the terminal that shows it.
std::vector<int> output_readers();
// Whether `pid` is probec's parent, or an ancestor of that parent.
bool is_ancestor(int pid);
std::set<int> all_processes();
std::set<int> with_descendants(const std::vector<int>& pids);

struct MappedFile {
    std::string name; // the path that the process knew it by
    std::string path; // a path that probec can open, even if the file was replaced or deleted
};

// The files behind a process's executable mappings.
std::vector<MappedFile> mapped_code(int pid);

} // namespace probec
