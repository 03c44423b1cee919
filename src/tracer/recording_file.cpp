#include "tracer/recording_file.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

namespace probec {

RecordingFile::RecordingFile(const std::string& path) : target_(real_path(path)) {
    constexpr const char* advice = "choose a file in a writable directory with free space";
    struct stat status{};
    if (path == "-") {
        if (isatty(STDOUT_FILENO) != 0)
            fail("a recording is not for a terminal",
                 "pipe it into 'probec script -', or name a file");
        fd_ = Fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    } else if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
        fd_ = Fd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    } else {
        // Only its owner may read it: it can hold kernel addresses and other users' data.
        draft_ = target_ + ".XXXXXX";
        fd_ = Fd(mkostemp(draft_.data(), O_CLOEXEC));
    }
    if (!fd_)
        fail_errno(fmt::format("cannot write '{}'", path), advice);
    const auto user = parse_number(environment("SUDO_UID"));
    const auto group = parse_number(environment("SUDO_GID"));
    if (!draft_.empty() && user && group)
        std::ignore = fchown(fd_.get(), static_cast<uid_t>(*user), static_cast<gid_t>(*group));
}

RecordingFile::~RecordingFile() {
    if (!draft_.empty())
        unlink(draft_.c_str());
}

void RecordingFile::take_place() {
    if (draft_.empty())
        return;
    if ((rename(target_.c_str(), (target_ + ".old").c_str()) != 0 && errno != ENOENT) ||
        rename(draft_.c_str(), target_.c_str()) != 0)
        fail_errno(fmt::format("cannot put the recording at '{}'", target_), "choose another name");
    draft_.clear();
}

} // namespace probec
