// Everything that goes to standard error short of a failure.
#pragma once

#include "common/base/error.h"

#include <atomic>
#include <chrono>
#include <string>

namespace probec {

void warn(const Diagnostic& diagnostic);
void warn(std::string message, std::string note = {});
void inform(std::string_view message);
// Text that is already laid out, such as Clang's diagnostics.
void report_verbatim(std::string_view text);

// Names a step for as long as it lasts, whether or not it can count its work. Steps nest, and the
// innermost is shown. A terminal gets one line that redraws, from the second second on. A pipe gets
// a line after five seconds, and then ever fewer, however many steps there are.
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
