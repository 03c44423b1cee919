#include "common/kernel/distribution.h"

#include "common/arch/arch.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/kernel/running.h"

#include <fmt/core.h>

namespace probec {
namespace {

struct Distribution {
    const char* name;
    const char* id;
    const char*
        commands[3]; // indexed by Need; {0} is the kernel release, {1} Debian's architecture
};

// Ubuntu's os-release has ID_LIKE=debian, so Ubuntu must come before Debian.
constexpr Distribution distributions[] = {
    {"Ubuntu",
     "ubuntu",
     {"sudo apt install linux-generic, and boot it",
      "sudo apt install linux-image-{0}-dbgsym, after adding the ddebs archive",
      "sudo apt install linux-headers-{0}"}},
    {"Debian",
     "debian",
     {"sudo apt install linux-image-{1}, and boot it", "sudo apt install linux-image-{0}-dbg",
      "sudo apt install linux-headers-{0}"}},
    {"Fedora",
     "fedora",
     {"sudo dnf install kernel, and boot it", "sudo dnf debuginfo-install kernel-{0}",
      "sudo dnf install kernel-devel-{0}"}},
};

} // namespace

std::string fix_for(Need need) {
    const char* own_build =
        need == Need::Kernel
            ? "\nor build yours with the options that 'probec doctor --config' prints"
            : "";
    std::string ids;
    const std::string system = try_read_file("/etc/os-release").value_or("");
    for (const std::string_view line : split(system, '\n'))
        if (line.starts_with("ID=") || line.starts_with("ID_LIKE="))
            ids += line;
    std::vector<std::string> lines;
    for (const Distribution& one : distributions) {
        std::string command = fmt::format(fmt::runtime(one.commands[static_cast<size_t>(need)]),
                                          kernel_release(), host_arch().debian_name);
        if (ids.find(one.id) != std::string::npos)
            return command + own_build;
        lines.push_back(fmt::format("{}: {}", one.name, command));
    }
    return join(lines, "\n") + own_build;
}

} // namespace probec
