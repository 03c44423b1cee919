#include "output/recording_file.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

namespace probec {

RecordingFile::RecordingFile(const std::string& path) : path_(path), target_(real_path(path)) {
    struct stat status{};
    if (path == "-") {
        if (isatty(STDOUT_FILENO) != 0)
            fail("a recording is not for a terminal",
                 "pipe it into 'probec script -', or name a file");
        fd_ = Fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    } else if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
        fd_ = Fd(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    } else {
        // Only test that a file can be created, so that a run killed during start-up leaves none.
        unlink(open_draft().c_str());
        is_regular_ = true;
    }
    require_open();
}

void RecordingFile::require_open() const {
    if (!fd_)
        fail_errno(fmt::format("cannot write '{}'", path_),
                   "choose a file in a writable directory with free space");
}

// mkostemp() gives mode 0600: a recording can hold kernel addresses and other users' data.
std::string RecordingFile::open_draft() {
    std::string draft = target_ + ".XXXXXX";
    fd_ = Fd(mkostemp(draft.data(), O_CLOEXEC));
    require_open();
    return draft;
}

void RecordingFile::create_and_rotate() {
    if (!is_regular_)
        return;
    const std::string draft = open_draft();
    const auto user = parse_number(environment("SUDO_UID"));
    const auto group = parse_number(environment("SUDO_GID"));
    if (user && group)
        std::ignore = fchown(fd_.get(), static_cast<uid_t>(*user), static_cast<gid_t>(*group));
    if ((rename(target_.c_str(), (target_ + ".old").c_str()) == 0 || errno == ENOENT) &&
        rename(draft.c_str(), target_.c_str()) == 0)
        return;
    const int cause = errno;
    unlink(draft.c_str());
    fail(fmt::format("cannot put the recording at '{}': {}", path_, errno_text(cause)),
         "choose another name");
}

} // namespace probec
