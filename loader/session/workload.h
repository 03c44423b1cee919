#pragma once

#include "common/base/fd.h"
#include "common/base/ints.h"
#include "loader/bpf/shared.h"

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace probec {

// The traced command or processes. It watches for their exit and for signals, which end the run.
class Workload {
public:
    // Fails at once if the command or a process does not exist. `is_taken` means that a recording
    // goes to standard output, so the command's output is redirected to standard error.
    Workload(std::vector<std::string> command, const std::vector<int>& pids, bool is_taken);
    Workload(const Workload&) = delete;
    Workload& operator=(const Workload&) = delete;
    ~Workload() { stop(); }

    // The command's PID while it runs, or else the PIDs given with -p.
    [[nodiscard]] std::vector<int> pids() const {
        return child_ != 0 ? std::vector{child_} : pids_;
    }

    // Enables the handlers. With a command, the child does so just before execve, so that none of
    // probec's own work is traced. Returns false if the command could not be run.
    // It calls `before_exec` then.
    bool start(volatile probec_state& state, const std::function<void()>& before_exec);
    // Sleeps until one of `descriptors` is readable, the run is over or the time has passed.
    void wait(const std::vector<int>& descriptors, u64 nanoseconds);
    [[nodiscard]] bool is_over() const { return over_; }
    // Asked: one SIGINT has arrived. Insisted: a second one, or another signal that stops the run.
    enum class StopRequest : u8 { None, Asked, Insisted };
    StopRequest stop_request();
    // Ends the command if it is still running, and gives the exit status for probec.
    int stop();

private:
    [[noreturn]] void become_command(volatile probec_state& state,
                                     const std::function<void()>& before_exec, int failures);
    void read_signals();
    bool reap(int options);

    std::vector<std::string> command_;
    std::string program_;
    std::vector<int> pids_;
    std::vector<Fd> processes_;
    Fd signals_;
    StopRequest stop_request_ = StopRequest::None;
    int child_ = 0;
    int status_ = 0;
    bool output_is_taken_;
    bool over_ = false;
    bool ended_early_ = false;
};

} // namespace probec
