#include "common/kernel/processes.h"

#include "common/base/file.h"
#include "common/base/text.h"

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

// The mode of a /proc/PID/fd symlink shows whether the file was opened for reading.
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

std::set<int> all_processes() {
    std::set<int> all;
    for (const std::string& name : list_directory("/proc"))
        if (const auto pid = parse_number(name, 10))
            all.insert(static_cast<int>(*pid));
    return all;
}

std::set<int> with_descendants(const std::vector<int>& pids) {
    std::multimap<int, int> children;
    for (const int pid : pids.empty() ? std::set<int>{} : all_processes())
        if (const auto parent = status_number(pid, "PPid:"))
            children.emplace(*parent, pid);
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

std::vector<MappedFile> mapped_code(int pid) {
    constexpr std::string_view deleted = " (deleted)";
    std::vector<MappedFile> files;
    const std::string maps = try_read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
    // Each line is "BEGIN-END PERMISSIONS OFFSET DEVICE INODE PATH".
    for (const std::string_view line : split(maps, '\n')) {
        const size_t slash = line.find('/');
        const auto fields = words(line.substr(0, slash));
        if (slash == std::string_view::npos || fields.size() < 2 ||
            fields[1].find('x') == std::string_view::npos)
            continue;
        std::string_view name = line.substr(slash);
        const bool is_deleted = name.ends_with(deleted);
        name.remove_suffix(is_deleted ? deleted.size() : 0);
        const auto bounds = split(fields[0], '-');
        const std::string link = fmt::format("/proc/{}/map_files/{:x}-{:x}", pid,
                                             parse_number(bounds.front(), 16).value_or(0),
                                             parse_number(bounds.back(), 16).value_or(0));
        // The map_files link always leads to the right file, but needs CAP_SYS_ADMIN and has no
        // debug file beside it, so prefer the path under /proc/PID/root.
        const std::string rooted = fmt::format("/proc/{}/root{}", pid, name);
        const bool needs_link = is_deleted || (is_file(link) && !same_file(link, rooted));
        files.push_back({std::string(name), needs_link ? link : rooted});
    }
    return files;
}

} // namespace probec
