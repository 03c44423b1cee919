#pragma once

#include "common/elf/elf_file.h"

namespace probec {

// "Linux version 6.1.0-9-amd64 (...) ... Debian 6.1.27-1 ...", or empty.
std::string banner_of(ElfFile& kernel);
std::string release_of(std::string_view banner);

// LINUX_VERSION_CODE.
u32 version_code_of(std::string_view banner);
u32 running_version_code();
// "6.1.187".
std::string version_text(u32 code);
// That of a kernel's source tree, or nothing if `folder` is none.
std::optional<u32> tree_version_code(const std::string& folder);

} // namespace probec
