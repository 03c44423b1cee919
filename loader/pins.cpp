#include "loader/pins.h"

#include "common/base/error.h"
#include "common/base/file.h"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace probec {

Pins::Pins(const std::string& directory) : directory_(directory) {
    if (directory.empty())
        return;
    const bool exists = is_directory(directory);
    const std::string parent =
        directory_of(directory.substr(0, directory.find_last_not_of('/') + 1));
    if (struct statfs system{}; statfs((exists ? directory : parent).c_str(), &system) != 0 ||
                                system.f_type != BPF_FS_MAGIC)
        fail(fmt::format("cannot pin maps in '{}': it is not in a BPF file system", directory),
             "name a directory in /sys/fs/bpf, after 'mount -t bpf bpf /sys/fs/bpf' if need be");
}

Pins::~Pins() {
    for (auto path = made_.rbegin(); path != made_.rend(); ++path)
        (void)std::remove(path->c_str());
}

std::string Pins::path_of(const std::string& map, const char* own) const {
    if (directory_.empty())
        return own != nullptr ? own : "";
    std::string name = map;
    std::ranges::replace(name, '.', '_'); // bpffs reserves names with a dot
    return directory_ + '/' + name;
}

void Pins::make() {
    if (!directory_.empty() && !is_directory(directory_)) {
        if (mkdir(directory_.c_str(), S_IRWXU) != 0)
            fail_errno(fmt::format("cannot make '{}'", directory_), "choose a name without a dot");
        made_.push_back(directory_);
    }
    for (const auto& [map, path] : std::exchange(planned_, {})) {
        if (bpf_obj_pin(map, path.c_str()) != 0)
            fail_errno(fmt::format("cannot pin a map at '{}'", path),
                       "check that a BPF file system is mounted there, and that no other run is "
                       "pinning it");
        made_.push_back(path);
    }
}

} // namespace probec
