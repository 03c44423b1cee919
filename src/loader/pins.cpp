#include "loader/pins.h"

#include "base/error.h"
#include "base/file.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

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
    if (exists)
        return;
    if (mkdir(directory.c_str(), S_IRWXU) != 0)
        fail_errno(fmt::format("cannot make '{}'", directory), "choose a name without a dot");
    made_.push_back(directory);
}

Pins::~Pins() {
    for (auto path = made_.rbegin(); path != made_.rend(); ++path)
        (void)std::remove(path->c_str());
}

std::string Pins::claim(const std::string& map, const char* own) {
    std::string path = own != nullptr ? own : "";
    if (!directory_.empty()) {
        std::string name = map;
        std::ranges::replace(name, '.', '_'); // the file system reserves names with a dot
        path = directory_ + '/' + name;
    }
    if (!path.empty() && access(path.c_str(), F_OK) != 0)
        made_.push_back(path);
    return path;
}

} // namespace probec
