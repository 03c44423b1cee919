#include "common/base/report.h"

#include "common/base/text.h"

#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

namespace probec {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

bool timings_enabled = false;
constexpr const char* clear_line = "\r\x1b[K";

std::mutex error_lock;
bool line_is_drawn = false;

// The caller holds error_lock. Errors are ignored: stderr is where they would be reported.
void write_error(std::string_view text) {
    if (std::exchange(line_is_drawn, false))
        (void)std::fputs(clear_line, stderr);
    (void)std::fwrite(text.data(), 1, text.size(), stderr);
}

} // namespace

void report_verbatim(std::string_view text) {
    const std::scoped_lock lock(error_lock);
    write_error(text);
}

namespace {
size_t warning_count = 0;
} // namespace

size_t warnings_given() {
    return warning_count;
}

void warn(const Diagnostic& diagnostic) {
    warning_count++;
    report_verbatim(render(diagnostic, "warning"));
}

void warn(std::string message, std::string note) {
    warn(diagnose(std::move(message), std::move(note)));
}

void inform(std::string_view message) {
    report_verbatim(fmt::format("probec: {}\n", printable(message)));
}

// Draws the progress line. Its thread exists only while a Progress does, so fork() is safe at other
// times.
class Progress::Display {
public:
    static Display& only() {
        static Display display;
        return display;
    }

    void add(const Progress* step) {
        const std::scoped_lock lock(error_lock);
        steps_.push_back(step);
        if (steps_.size() == 1)
            start();
    }

    void remove(const Progress* step) {
        std::jthread stopping; // joined once the lock is free
        const std::scoped_lock lock(error_lock);
        std::erase(steps_, step);
        if (!steps_.empty())
            return;
        stopping = std::move(thread_);
        write_error("");
    }

private:
    // The new thread inherits a mask that blocks all signals, so they go to the main thread.
    void start() {
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &before);
        try {
            thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
        } catch (const std::system_error&) {
            thread_ = {}; // hit the thread limit; carry on without showing progress
        }
        pthread_sigmask(SIG_SETMASK, &before, nullptr);
    }

    void run(const std::stop_token& stop) {
        const bool is_terminal = isatty(STDERR_FILENO) != 0;
        const Clock::time_point began = Clock::now();
        std::condition_variable_any sleeper;
        std::unique_lock lock(error_lock);
        for (Clock::duration pause = is_terminal ? 1s : pipe_pause_;
             !sleeper.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); }) &&
             !steps_.empty();) {
            const Progress& step = *steps_.back();
            std::string line = fmt::format("probec: {}: ", printable(step.activity_));
            if (step.total_ != 0)
                line += fmt::format("{} of {}", step.done_.load(), step.total_.load());
            else
                line += step.done_ != 0 ? std::to_string(step.done_)
                                        : fmt::format("{} s", (Clock::now() - began) / 1s);
            write_error(is_terminal ? line : line + '\n');
            line_is_drawn = is_terminal;
            pipe_pause_ = std::min<Clock::duration>(pipe_pause_ * 2, 30s);
            pause = is_terminal ? 100ms : pipe_pause_;
        }
    }

    std::vector<const Progress*> steps_;
    std::jthread thread_;
    Clock::duration pipe_pause_ = 5s;
};

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
    Display::only().add(this);
}

Progress::~Progress() {
    Display::only().remove(this);
}

void Progress::update(u64 done, u64 total) {
    done_ = done;
    total_ = total;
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
