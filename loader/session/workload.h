#pragma once

#include "common/base/fd.h"
#include "common/base/ints.h"
#include "loader/bpf/shared.h"

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

namespace probec {

// What is being traced, and all that can end the run from outside: the command's or the processes'
// exit, and signals.
class Workload {
public:
    // Fails at once if the command or a process does not exist. If standard output `is_taken`, the
    // command gets standard error in its place.
    Workload(std::vector<std::string> command, const std::vector<int>& pids, bool is_taken);
    Workload(const Workload&) = delete;
    Workload& operator=(const Workload&) = delete;
    ~Workload() { stop(); }

    // Those that were named, or the command once it runs.
    [[nodiscard]] std::vector<int> pids() const {
        return child_ != 0 ? std::vector{child_} : pids_;
    }

    // Turns the handlers on. A command does that itself, as its last step before execve, so none
    // of probec's own work is traced. False if the command could not be run.
    bool start(volatile probec_state& state);
    // Sleeps until one of `descriptors` is readable, the run is over or the time has passed.
    void wait(const std::vector<int>& descriptors, u64 nanoseconds);
    [[nodiscard]] bool is_over() const { return over_; }
    // A first Ctrl-C asks the run to stop. A second, or any other signal, insists.
    enum class Urge : u8 { None, Asked, Insisted };
    Urge urge();
    // Ends the command if it is still running, and gives the exit status for probec.
    int stop();

private:
    [[noreturn]] void become_command(volatile probec_state& state, int failures);
    void read_signals();
    bool reap(int options);

    std::vector<std::string> command_;
    std::string program_;
    std::vector<int> pids_;
    std::vector<Fd> processes_;
    Fd signals_;
    Urge urge_ = Urge::None;
    int child_ = 0;
    int status_ = 0;
    bool output_is_taken_;
    bool over_ = false;
    bool ended_early_ = false;
};

} // namespace probec
