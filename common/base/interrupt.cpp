#include "common/base/interrupt.h"

#include <optional>

namespace probec {
namespace {

std::optional<sigset_t> original_mask;

} // namespace

sigset_t hold_signals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int number : {SIGINT, SIGTERM, SIGCHLD, SIGPIPE, SIGXFSZ})
        sigaddset(&held, number);
    if (struct sigaction now{}; sigaction(SIGHUP, nullptr, &now) == 0 && now.sa_handler != SIG_IGN)
        sigaddset(&held, SIGHUP);
    sigprocmask(SIG_BLOCK, &held, original_mask ? nullptr : &original_mask.emplace());
    return held;
}

void release_signals() {
    if (original_mask)
        sigprocmask(SIG_SETMASK, &*original_mask, nullptr);
}

bool is_interrupted() {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1 ||
           sigismember(&pending, SIGHUP) == 1;
}

void check_interrupted() {
    if (is_interrupted())
        throw Interrupted{};
}

} // namespace probec
