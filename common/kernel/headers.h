// A kernel's own headers, found without running make.
#pragma once

#include "common/arch/arch.h"

namespace probec {

struct KernelHeaders {
    std::string release;
    std::vector<std::string> directories; // include paths in kbuild's order; empty without headers
    // Built with -fms-extensions or the like, so "struct name;" in a struct is an anonymous member.
    bool embeds_tags = false;
};

// `build` is a configured tree, or a distribution's folder of headers.
KernelHeaders kernel_headers_in(const std::string& build, const Arch& arch);
// Finds the headers for `release`, near the vmlinux at `image` (if given) or where installed.
KernelHeaders find_kernel_headers(const std::string& release, const std::string& image,
                                  const Arch& arch);

} // namespace probec
