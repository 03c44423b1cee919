#include "commands/run/save_watcher.h"

#include <sys/stat.h>

namespace probec {

SaveWatcher::SaveWatcher(std::string path)
    : path_(std::move(path)), taken_(stamp()), seen_(taken_) {}

// All zero while there is no such file.
SaveWatcher::Stamp SaveWatcher::stamp() const {
    struct stat status{};
    stat(path_.c_str(), &status);
    return {static_cast<i64>(status.st_ino), status.st_size, status.st_mtim.tv_sec,
            status.st_mtim.tv_nsec};
}

bool SaveWatcher::take() {
    constexpr int looks = 3;
    const Stamp now = stamp();
    calm_ = std::exchange(seen_, now) == now ? std::min(calm_ + 1, looks) : 0;
    return calm_ == looks && now != Stamp{} && std::exchange(taken_, now) != now;
}

} // namespace probec
