// Finds the file that -x or exec= means. A uprobe is on one inode, and fires for no copy of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace probec {

// The processes or the command that a run traces. Both are empty if it is system-wide.
struct Traced {
    std::vector<int> pids;
    std::string command;
};

// `name` is a path, a command, or a library such as "libc". A file that a traced process maps under
// that name comes first, and a separate debug file stands for the code beside it.
std::optional<std::string> find_user_file(const std::string& name, const Traced& traced);

} // namespace probec
