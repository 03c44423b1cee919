#include "base/report.h"

#include "base/text.h"

#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>

namespace probec {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

bool timings_enabled = false;
constexpr const char* clear_line = "\r\x1b[K";

} // namespace

void report_verbatim(std::string_view text) {
    // There is nowhere left to report a failure to.
    (void)std::fwrite(text.data(), 1, text.size(), stderr);
}

void warn(const Diagnostic& diagnostic) {
    report_verbatim(render(diagnostic, "warning"));
}

void warn(std::string message, std::string note) {
    warn(diagnose(std::move(message), std::move(note)));
}

void inform(std::string_view message) {
    report_verbatim(fmt::format("probec: {}\n", printable(message)));
}

Progress::Progress(std::string activity)
    : activity_(std::move(activity)), next_(Clock::now() + 1s) {}

Progress::~Progress() {
    if (drawn_)
        report_verbatim(clear_line);
}

void Progress::update(u64 done, u64 total) {
    if (Clock::now() < next_)
        return;
    drawn_ = isatty(STDERR_FILENO) != 0;
    next_ = Clock::now() + (drawn_ ? 100ms : 5s);
    report_verbatim(
        fmt::format("{}probec: {}: {}{}{}", drawn_ ? clear_line : "", printable(activity_), done,
                    total != 0 ? fmt::format(" of {}", total) : "", drawn_ ? "" : "\n"));
}

Pending::Pending(std::string activity) {
    const auto watch = [activity = std::move(activity)](const std::stop_token& stop) {
        std::mutex unshared;
        std::unique_lock lock(unshared);
        std::condition_variable_any sleeper;
        int seconds = 0;
        while (!sleeper.wait_for(lock, stop, 1s, [&] { return stop.stop_requested(); }))
            report_verbatim(
                fmt::format("{}probec: {}: {} s", clear_line, printable(activity), ++seconds));
        if (seconds != 0)
            report_verbatim(clear_line);
    };
    try {
        if (isatty(STDERR_FILENO) != 0)
            watcher_ = std::jthread(watch);
    } catch (const std::system_error&) {
        return; // there is a limit on threads, and the step matters more
    }
}

void enable_timings() {
    timings_enabled = true;
}

Timer::~Timer() {
    const std::chrono::duration<double, std::milli> taken = Clock::now() - start_;
    if (timings_enabled)
        (void)std::fprintf(stderr, "probec: %-10s %9.2f ms\n", step_, taken.count());
}

} // namespace probec
