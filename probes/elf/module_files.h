#pragma once

#include "probes/elf/image.h"

namespace probec {

// The files of one kernel's modules.
class ModuleFiles {
public:
    // `kernel_path` is the path of vmlinux, or empty. Modules are looked for around it too.
    ModuleFiles(const std::string& release, const std::string& kernel_path);

    // Registers a .ko file that is not installed, and returns the module's name.
    std::string add(const std::string& path);

    [[nodiscard]] std::vector<std::string> names() const;
    // The module's files that exist, with those most likely to have DWARF first.
    [[nodiscard]] std::vector<std::string> paths(const std::string& module) const;
    // The first of those, which is quicker to find.
    [[nodiscard]] std::optional<std::string> first_path(const std::string& module) const;
    // Empty if no file has `build_id`. An empty `build_id` means the installed build.
    [[nodiscard]] Image::Files open(const std::string& module, std::string build_id) const;

private:
    [[nodiscard]] std::vector<std::string> find_paths(const std::string& module, size_t most) const;
    void read_index(const std::string& root);

    std::vector<std::string> roots_;
    std::map<std::string, std::string> relative_paths_; // each ends in .ko
    std::map<std::string, std::string> added_;
};

} // namespace probec
