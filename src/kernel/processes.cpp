#include "kernel/processes.h"

#include "base/file.h"
#include "base/text.h"

#include <fmt/core.h>
#include <unistd.h>

#include <map>

namespace probec {
namespace {

std::optional<int> status_number(int pid, std::string_view label) {
    const std::string status = try_read_file(fmt::format("/proc/{}/status", pid)).value_or("");
    for (const std::string_view line : split(status, '\n'))
        if (line.starts_with(label))
            if (const auto number = parse_number(trim(line.substr(label.size()))))
                return static_cast<int>(*number);
    return std::nullopt;
}

} // namespace

std::optional<int> process_of(int thread) {
    return status_number(thread, "Tgid:");
}

std::optional<int> terminal_ancestor() {
    for (std::optional<int> pid = getppid(); pid > 1; pid = status_number(*pid, "PPid:")) {
        const std::string name = try_read_file(fmt::format("/proc/{}/comm", *pid)).value_or("");
        if (name.starts_with("sshd") || name.starts_with("gnome-terminal"))
            return pid;
    }
    return std::nullopt;
}

std::set<int> with_descendants(const std::vector<int>& pids) {
    std::multimap<int, int> children;
    if (!pids.empty())
        for (const std::string& name : list_directory("/proc"))
            if (const auto pid = parse_number(name, 10))
                if (const auto parent = status_number(static_cast<int>(*pid), "PPid:"))
                    children.emplace(*parent, static_cast<int>(*pid));
    std::set<int> family;
    for (std::vector<int> pending = pids; !pending.empty();) {
        const int pid = pending.back();
        pending.pop_back();
        if (family.insert(pid).second)
            for (auto [child, end] = children.equal_range(pid); child != end; ++child)
                pending.push_back(child->second);
    }
    return family;
}

} // namespace probec
