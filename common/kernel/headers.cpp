#include "common/kernel/headers.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/trust.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

// Finds the source tree for `build`. An out-of-tree (O=) build has a `source` symlink, or a
// Makefile that includes the real one.
std::string source_of(const std::string& build) {
    std::vector<std::string> candidates{build, build + "/source", directory_of(build) + "/source"};
    const std::string makefile = try_read_file(build + "/Makefile").value_or("");
    for (const std::string_view line : split(makefile, '\n'))
        if (line.starts_with("include /")) {
            candidates.push_back(directory_of(trim(line.substr(line.find('/')))));
            candidates.push_back(fmt::format("{}/../{}", build, base_name(candidates.back())));
        }
    for (const std::string& candidate : candidates)
        if (is_file(candidate + "/include/linux/kconfig.h"))
            return candidate;
    return "";
}

bool asks_for_embedded_tags(const std::string& path) {
    const std::string text = try_read_file(path).value_or("");
    return text.find("-fms-extensions") != std::string::npos ||
           text.find("-fms-anonymous-structs") != std::string::npos;
}

} // namespace

KernelHeaders kernel_headers_in(const std::string& build, const Arch& arch) {
    const std::string definition =
        try_read_file(build + "/include/generated/utsrelease.h").value_or("");
    const auto quoted = split(definition, '"');
    const std::string source = quoted.size() == 3 ? source_of(build) : "";
    if (source.empty() || !is_file(build + "/include/generated/autoconf.h"))
        return {};
    const std::string own = fmt::format("/arch/{}/include", arch.kernel.name);
    return {std::string(quoted[1]),
            {source + own, build + own + "/generated", source + "/include", build + "/include",
             source + own + "/uapi", build + own + "/generated/uapi", source + "/include/uapi",
             build + "/include/generated/uapi"},
            asks_for_embedded_tags(source + "/Makefile") ||
                asks_for_embedded_tags(build + "/include/generated/autoconf.h")};
}

KernelHeaders find_kernel_headers(const std::string& release, const std::string& image,
                                  const Arch& arch) {
    std::vector<std::string> candidates;
    if (!image.empty())
        candidates = {directory_of(image), fmt::format("{}/../../../src/linux-headers-{}",
                                                       directory_of(image), release)};
    for (const char* place :
         {"/lib/modules/{}/build", "/usr/src/linux-headers-{}", "/usr/src/kernels/{}"})
        candidates.push_back(fmt::format(fmt::runtime(place), release));
    for (const std::string& candidate : candidates)
        if (KernelHeaders found = kernel_headers_in(candidate, arch);
            found.release == release && !found.directories.empty() &&
            std::ranges::all_of(found.directories, trusted))
            return found;
    return {};
}

} // namespace probec
