#pragma once

#include "probes/elf/image.h"

namespace probec {

// The files of one kernel's modules.
class ModuleFiles {
public:
    // `kernel_path` is the kernel's image, or empty. Modules are looked for around it too.
    ModuleFiles(const std::string& release, const std::string& kernel_path);

    // Makes a module that is not installed known, and gives its name.
    std::string add(const std::string& path);

    [[nodiscard]] std::vector<std::string> names() const;
    // Those that exist, the ones most likely to have DWARF first.
    [[nodiscard]] std::vector<std::string> paths(const std::string& module) const;
    // No files if there are none of that build. With no `build_id`, the installed build is meant.
    [[nodiscard]] Image::Files open(const std::string& module, std::string build_id) const;

private:
    void read_index(const std::string& root);

    std::vector<std::string> roots_;
    std::map<std::string, std::string> relative_paths_; // each ends in .ko
    std::map<std::string, std::string> added_;
};

} // namespace probec
