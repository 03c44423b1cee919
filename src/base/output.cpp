#include "base/output.h"

#include "base/error.h"
#include "base/file.h"

#include <poll.h>
#include <unistd.h>

namespace probec {

bool write_to(int fd, std::string_view text, const std::string& what) {
    while (!text.empty()) {
        const ssize_t written = write(fd, text.data(), text.size());
        pollfd room{fd, POLLOUT, 0};
        if (written >= 0)
            text.remove_prefix(static_cast<size_t>(written));
        else if (errno == EPIPE)
            return false;
        else if (errno == EAGAIN)
            poll(&room, 1, -1);
        else if (errno != EINTR)
            fail_errno("cannot write to " + what, "send it somewhere with room");
    }
    return true;
}

bool print(std::string_view text) {
    return write_to(STDOUT_FILENO, text, "standard output");
}

bool wants_colour(int fd) {
    return isatty(fd) != 0 && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
}

} // namespace probec
