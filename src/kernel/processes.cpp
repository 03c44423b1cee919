#include "kernel/processes.h"

#include "base/file.h"
#include "base/text.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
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

std::string link_target(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::read_symlink(path, ignored);
}

// A link in /proc/PID/fd has the permissions that the file was opened with.
bool reads_pipe(const std::string& process, const std::string& pipe) {
    const std::string folder = fmt::format("/proc/{}/fd/", process);
    return std::ranges::any_of(list_directory(folder), [&](const std::string& name) {
        struct stat link{};
        return link_target(folder + name) == pipe && lstat((folder + name).c_str(), &link) == 0 &&
               (link.st_mode & S_IRUSR) != 0;
    });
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

std::vector<int> output_readers() {
    std::vector<int> chain{getpid()};
    const auto add = [&](std::optional<int> pid) {
        if (pid && std::ranges::count(chain, *pid) == 0)
            chain.push_back(*pid);
    };
    for (size_t i = 0; i < chain.size(); i++) {
        const std::string output = link_target(fmt::format("/proc/{}/fd/1", chain[i]));
        if (output.starts_with("/dev/pts/"))
            add(terminal_ancestor());
        for (const std::string& process :
             output.starts_with("pipe:") ? list_directory("/proc") : std::vector<std::string>{})
            if (const auto pid = parse_number(process, 10); pid && reads_pipe(process, output))
                add(static_cast<int>(*pid));
    }
    return {chain.begin() + 1, chain.end()};
}

bool is_ancestor(int pid) {
    std::optional<int> above = getppid();
    while (above > 1 && above != pid)
        above = status_number(*above, "PPid:");
    return above == pid;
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
