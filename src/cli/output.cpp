#include "cli/output.h"

#include "base/error.h"
#include "base/file.h"

#include <poll.h>
#include <unistd.h>

namespace probec {

bool print(std::string_view text) {
    while (!text.empty()) {
        const ssize_t written = write(STDOUT_FILENO, text.data(), text.size());
        pollfd room{STDOUT_FILENO, POLLOUT, 0};
        if (written >= 0)
            text.remove_prefix(static_cast<size_t>(written));
        else if (errno == EPIPE)
            return false;
        else if (errno == EAGAIN)
            poll(&room, 1, -1);
        else if (errno != EINTR)
            fail_errno("cannot write to standard output", "send it somewhere with room");
    }
    return true;
}

bool wants_colour(int fd) {
    return isatty(fd) != 0 && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
}

} // namespace probec
