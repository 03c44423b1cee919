// Everything that goes to standard error short of a failure.
#pragma once

#include "base/error.h"

#include <chrono>
#include <string>
#include <thread>

namespace probec {

void warn(const Diagnostic& diagnostic);
void warn(std::string message, std::string note = {});
void inform(std::string_view message);
// Text that is already laid out, such as Clang's diagnostics.
void report_verbatim(std::string_view text);

// Silent for its first second. Then one line that redraws on a terminal, or a line now and then.
class Progress {
public:
    explicit Progress(std::string activity);
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    void update(u64 done, u64 total);

private:
    std::string activity_;
    std::chrono::steady_clock::time_point next_;
    bool drawn_ = false;
};

// For a step that cannot count its work. On a terminal, it is named from its second second on.
class Pending {
public:
    explicit Pending(std::string activity);

private:
    std::jthread watcher_;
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
