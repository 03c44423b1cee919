// Warnings, notices, progress and timings: all that goes to standard error except errors.
#pragma once

#include "common/base/error.h"

#include <atomic>
#include <chrono>
#include <string>

namespace probec {

void warn(const Diagnostic& diagnostic);
void warn(std::string message, std::string note = {});
// How many warnings have been printed.
size_t warnings_given();
void inform(std::string_view message);
// Prints text that is already formatted, such as Clang's diagnostics.
void report_verbatim(std::string_view text);

// Shows a slow step's progress while this object lives. Steps nest, and the innermost is shown. A
// terminal gets one line, redrawn in place, after a second. A pipe gets a line after five seconds,
// then at growing intervals that carry over between steps.
class Progress {
public:
    explicit Progress(std::string activity);
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    void update(u64 done, u64 total);

private:
    class Display;

    std::string activity_;
    std::atomic<u64> done_ = 0;
    std::atomic<u64> total_ = 0;
};

void enable_timings();

// Reports how long its scope took, once timings are enabled.
class Timer {
public:
    explicit Timer(const char* step) : step_(step), start_(std::chrono::steady_clock::now()) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer();

private:
    const char* step_;
    std::chrono::steady_clock::time_point start_;
};

template <typename Step>
auto timed(const char* name, Step step) {
    const Timer timer(name);
    return step();
}

} // namespace probec
