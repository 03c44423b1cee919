// Finds separate debug files. A file counts only if its build ID matches: debug info of another
// build gives wrong values that look right.
#pragma once

#include "probes/elf/image.h"

namespace probec {

constexpr const char* debug_root = "/usr/lib/debug";

// The files that `code`'s .gnu_debuglink may mean.
std::vector<std::string> debug_link_paths(ElfFile& code);
// The first of `paths` that has DWARF for `build_id`, else the one in the build-ID tree, else
// debuginfod's. Null if there is none.
std::unique_ptr<ElfFile> find_debug_file(const std::vector<std::string>& paths,
                                         const std::string& build_id, const std::string& what);
// `code` with its separate debug file, if it needs and has one.
Image::Files with_debug_file(std::unique_ptr<ElfFile> code);
// The file that dwz moved part of `owner`'s DWARF to.
std::unique_ptr<ElfFile> find_supplement(const ElfFile& owner, const std::string& path,
                                         const std::string& build_id);

// The running kernel's image with DWARF, or null.
std::unique_ptr<ElfFile> find_running_kernel();
// What to install for the running kernel's debug info.
std::string kernel_debug_hint();

} // namespace probec
