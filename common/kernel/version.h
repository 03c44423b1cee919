#pragma once

#include "common/elf/elf_file.h"

namespace probec {

// The image's linux_banner, "Linux version 6.1.0-9-amd64 (...) ... Debian 6.1.27-1 ...", or "".
std::string banner_of(ElfFile& kernel);
std::string release_of(std::string_view banner);

// The version in `banner`, encoded as LINUX_VERSION_CODE is.
u32 version_code_of(std::string_view banner);
u32 running_version_code();
// Formats a LINUX_VERSION_CODE, as in "6.1.187".
std::string version_text(u32 code);
// The LINUX_VERSION_CODE of a kernel source tree, or nullopt if `folder` is not one.
std::optional<u32> tree_version_code(const std::string& folder);

} // namespace probec
