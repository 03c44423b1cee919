#include "probes/elf/program_files.h"

#include "common/arch/arch.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/elf/elf_file.h"
#include "common/kernel/processes.h"
#include "probes/elf/debug_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <fstream>

namespace probec {
namespace {

bool is_named(std::string_view path, const std::string& name) {
    const std::string_view file = base_name(path);
    return file == name || file == name + ".so" || file.starts_with(name + ".so.") ||
           (name.find(".so") != std::string::npos && file.starts_with(name + '.'));
}

std::optional<std::string> installed_library(const std::string& name) {
    const std::string triple = fmt::format("{}-linux-gnu", host_arch().gnu_name);
    const std::string search =
        fmt::format("{}:/usr/lib/{}:/usr/lib64:/usr/lib", environment("LD_LIBRARY_PATH"), triple);
    for (const std::string_view directory : split(search, ':'))
        for (const std::string& file : list_directory(std::string(directory)))
            if (file == name || file.starts_with(name + ".so."))
                return fmt::format("{}/{}", directory, file);
    return std::nullopt;
}

// What the program's dynamic linker prints for --list: "NAME => PATH (ADDRESS)" for each library.
std::string list_libraries(std::string program) {
    std::ifstream head(program);
    if (std::string magic(SELFMAG, '\0'); !head.read(magic.data(), SELFMAG) || magic != ELFMAG)
        return "";
    std::string linker(text_of(ElfFile(program).contents(".interp")));
    std::string option = "--list";
    int ends[2];
    if (linker.empty() || pipe2(ends, O_CLOEXEC) != 0)
        return "";
    const Fd output(ends[0]);
    Fd input(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.get(), STDOUT_FILENO);
    char* const arguments[] = {linker.data(), option.data(), program.data(), nullptr};
    pid_t child = 0;
    const int error = posix_spawn(&child, linker.c_str(), &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    input = Fd();
    std::string text;
    char buffer[4096];
    for (ssize_t size = 0; (size = read(output.get(), buffer, sizeof buffer)) > 0;)
        text.append(buffer, static_cast<size_t>(size));
    if (error == 0)
        waitpid(child, nullptr, 0);
    return text;
}

std::optional<std::string> library_of(const std::string& command, const std::string& name) {
    const auto program = command.empty() ? std::nullopt : find_program(command);
    const std::string listing = program ? list_libraries(real_path(*program)) : "";
    for (const std::string_view line : split(listing, '\n'))
        if (const size_t arrow = line.find(" => /");
            arrow != std::string_view::npos && is_named(trim(line.substr(0, arrow)), name))
            return std::string(line.substr(0, line.rfind(" (")).substr(arrow + 4));
    return std::nullopt;
}

// The file called `name` that `pids` map. `local` is what the name resolves to for probec itself.
std::optional<std::string> mapped_file(const std::set<int>& pids, const std::string& name,
                                       const std::optional<std::string>& local) {
    const std::string local_path = local ? real_path(*local) : "";
    std::vector<std::string> found;
    for (const int pid : pids)
        for (const MappedFile& file : mapped_code(pid))
            if ((file.name == name || file.name == local_path || is_named(file.name, name)) &&
                is_file(file.path) && std::ranges::none_of(found, [&](const std::string& known) {
                    return same_file(known, file.path);
                }))
                found.push_back(file.path);
    if (found.size() > 1)
        fail(fmt::format("the traced processes map {} different files that are called '{}'",
                         found.size(), name),
             "name one of them: " + join_some(found, 5));
    return found.empty() ? std::nullopt : std::optional(found[0]);
}

bool has_code(ElfFile& file) {
    const Section* text = file.section(".text");
    return text == nullptr || text->type != SHT_NOBITS;
}

// The file that a separate debug file was split from, if it is found, and else `path` itself.
std::string code_for(const std::string& path, const Traced& traced) {
    ElfFile file(path);
    if (has_code(file) || file.build_id().empty())
        return path;
    const std::string stem = path.substr(0, path.rfind('.'));
    std::vector<std::string> candidates;
    for (const int pid : traced.pids)
        for (const MappedFile& mapped : mapped_code(pid))
            candidates.push_back(mapped.path);
    candidates.insert(candidates.end(),
                      {find_program(traced.command).value_or(""), stem,
                       fmt::format("{}/../{}", directory_of(path), base_name(stem)),
                       stem.starts_with(debug_root) ? stem.substr(std::strlen(debug_root)) : ""});
    for (const std::string& candidate : candidates)
        try {
            if (ElfFile other(candidate); has_code(other) && other.build_id() == file.build_id())
                return candidate;
        } catch (const Error&) {
            continue; // most of these do not exist
        }
    return path;
}

} // namespace

std::optional<std::string> find_user_file(const std::string& name, const Traced& traced) {
    std::optional<std::string> local = is_file(name) ? name : find_program(name);
    if (!local)
        local = library_of(traced.command, name);
    if (!local)
        local = installed_library(name);
    for (const std::set<int>& pids :
         {std::set(traced.pids.begin(), traced.pids.end()), with_descendants(traced.pids)})
        if (auto mapped =
                name.starts_with("/proc/") ? std::nullopt : mapped_file(pids, name, local))
            return mapped;
    return local ? std::optional(code_for(*local, traced)) : std::nullopt;
}

} // namespace probec
