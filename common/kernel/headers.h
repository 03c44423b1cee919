// A kernel's own headers, found without running make.
#pragma once

#include "common/arch/arch.h"

namespace probec {

struct KernelHeaders {
    std::string release;
    std::vector<std::string> directories; // in kbuild's order; none if there are no headers
    // The kernel is built so that "struct name;" in a struct is an anonymous member.
    bool embeds_tags = false;
};

// `build` is a configured tree, or a distribution's folder of headers.
KernelHeaders kernel_headers_in(const std::string& build, const Arch& arch);
// Those for `release`, installed or around its `image`, which may be empty.
KernelHeaders find_kernel_headers(const std::string& release, const std::string& image,
                                  const Arch& arch);

} // namespace probec
