#include "loader/session/workload.h"

#include "common/base/file.h"
#include "common/base/interrupt.h"
#include "common/base/report.h"
#include "common/kernel/processes.h"
#include "loader/environment.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace probec {

using namespace std::chrono_literals;

Workload::Workload(std::vector<std::string> command, const std::vector<int>& pids, bool is_taken)
    : command_(std::move(command)), output_is_taken_(is_taken) {
    if (!command_.empty()) {
        const auto found = find_program(command_[0]);
        if (!found || access(found->c_str(), X_OK) != 0)
            fail(fmt::format("there is no command '{}' that can be run", command_[0]),
                 "check its name, its permissions and PATH");
        program_ = *found;
    }
    for (const int given : pids) {
        const auto pid = process_of(given);
        Fd process(pid ? static_cast<int>(syscall(SYS_pidfd_open, *pid, 0)) : -1);
        if (!pid || !process)
            fail(fmt::format("there is no process {}", given), "check the number with ps");
        pids_.push_back(*pid);
        processes_.push_back(std::move(process));
    }
}

bool Workload::start(volatile probec_state& state, const std::function<void()>& before_exec) {
    const sigset_t handled = hold_signals();
    signals_ = Fd(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!signals_)
        fail_for_call("cannot watch for signals");
    if (command_.empty()) {
        state.enabled = 1;
        return true;
    }
    (void)std::signal(SIGCHLD, SIG_DFL); // with SIG_IGN, the exit status is thrown away
    // A successful execve closes this pipe; after a failure, the child writes errno to it.
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        fail_for_call("cannot start the command");
    const Fd outcome(ends[0]);
    Fd failures(ends[1]);
    state.adopt_children = 1;
    const int child = fork();
    if (child == 0)
        become_command(state, before_exec, failures.get());
    state.adopt_children = 0;
    if (child < 0)
        fail_errno("cannot start the command", "check the limit on processes");
    child_ = child;
    failures = Fd();
    int cause = 0;
    if (read(outcome.get(), &cause, sizeof cause) <= 0)
        return true;
    report_verbatim(render(diagnose(fmt::format("cannot run '{}': {}", program_, errno_text(cause)),
                                    "check that it runs without probec"),
                           "error"));
    reap(0);
    return false;
}

void Workload::become_command(volatile probec_state& state,
                              const std::function<void()>& before_exec, int failures) {
    std::vector<char*> arguments;
    arguments.reserve(command_.size() + 1);
    for (std::string& argument : command_)
        arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    if (output_is_taken_)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    restore_limits();
    release_signals();
    // Set comm first: execve is traced too, and it renames the task only halfway through.
    prctl(PR_SET_NAME, std::string(base_name(program_)).c_str());
    before_exec();
    state.enabled = 1;
    execvp(program_.c_str(), arguments.data());
    const int cause = errno;
    state.enabled = 0;
    std::ignore = write(failures, &cause, sizeof cause);
    _exit(cause == ENOENT ? 127 : 126);
}

bool Workload::reap(int options) {
    if (child_ != 0 && waitpid(child_, &status_, options) != 0) {
        child_ = 0;
        over_ = true;
    }
    return child_ == 0;
}

void Workload::read_signals() {
    signalfd_siginfo signal{};
    while (read(signals_.get(), &signal, sizeof signal) > 0)
        if (signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGPIPE &&
            signal.ssi_signo != SIGXFSZ) {
            stop_request_ = signal.ssi_signo == SIGINT && stop_request_ == StopRequest::None
                                ? StopRequest::Asked
                                : StopRequest::Insisted;
            over_ = ended_early_ = true;
        }
    reap(WNOHANG);
}

void Workload::wait(const std::vector<int>& descriptors, u64 nanoseconds) {
    std::vector<pollfd> watched;
    watched.reserve(processes_.size() + descriptors.size() + 1);
    for (const Fd& process : processes_)
        watched.push_back({process.get(), POLLIN, 0});
    for (const int descriptor : descriptors)
        watched.push_back({descriptor, POLLIN, 0});
    watched.push_back({signals_.get(), POLLIN, 0});
    const timespec timeout{static_cast<time_t>(nanoseconds / 1'000'000'000),
                           static_cast<long>(nanoseconds % 1'000'000'000)};
    ppoll(watched.data(), watched.size(), &timeout, nullptr);
    if (watched.back().revents != 0)
        read_signals();
    for (size_t i = processes_.size(); i-- > 0;)
        if (watched[i].revents != 0)
            processes_.erase(processes_.begin() + static_cast<ptrdiff_t>(i));
    over_ |= !pids_.empty() && processes_.empty();
}

Workload::StopRequest Workload::stop_request() {
    read_signals();
    return stop_request_;
}

int Workload::stop() {
    if (!reap(WNOHANG)) {
        ended_early_ = true;
        kill(child_, SIGTERM);
        const auto patience = std::chrono::steady_clock::now() + 2s;
        while (!reap(WNOHANG) && std::chrono::steady_clock::now() < patience)
            wait({}, 50'000'000);
        if (child_ != 0)
            kill(child_, SIGKILL);
        reap(0);
    }
    // A command that was killed because the run was stopped has not failed.
    if (WIFSIGNALED(status_))
        return ended_early_ ? 0 : 128 + WTERMSIG(status_);
    return WEXITSTATUS(status_);
}

} // namespace probec
