#include "common/base/output.h"

#include "common/base/error.h"
#include "common/base/file.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

namespace probec {

bool write_to(int fd, std::string_view text, const std::string& what,
              const std::function<bool()>& keeps_waiting) {
    constexpr int a_while_ms = 300;
    struct stat status{};
    const bool may_stall =
        keeps_waiting && !text.empty() && fstat(fd, &status) == 0 && !S_ISREG(status.st_mode);
    while (!text.empty()) {
        pollfd room{fd, POLLOUT, 0};
        while (may_stall && poll(&room, 1, a_while_ms) == 0)
            if (!keeps_waiting())
                return false;
        // After POLLOUT, a pipe takes PIPE_BUF bytes without blocking.
        const ssize_t written = write(
            fd, text.data(), may_stall ? std::min<size_t>(text.size(), PIPE_BUF) : text.size());
        if (written >= 0)
            text.remove_prefix(static_cast<size_t>(written));
        else if (errno == EPIPE)
            return false;
        else if (errno == EAGAIN)
            poll(&room, 1, a_while_ms);
        else if (errno != EINTR)
            fail_errno("cannot write to " + what, "send it somewhere with room");
    }
    return true;
}

bool has_no_reader(int fd) {
    pollfd state{fd, 0, 0};
    return poll(&state, 1, 0) > 0 && (state.revents & POLLERR) != 0;
}

bool print(std::string_view text) {
    return write_to(STDOUT_FILENO, text, "standard output");
}

bool wants_colour(int fd) {
    return isatty(fd) != 0 && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
}

} // namespace probec
