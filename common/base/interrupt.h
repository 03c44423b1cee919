// The stop signals: SIGINT, SIGTERM and SIGHUP. They are blocked while probes are attached: if one
// killed probec, the shell would get no prompt until the kernel had removed every probe.
#pragma once

#include <csignal>
#include <exception>

namespace probec {

// Thrown if a stop signal arrives before tracing has begun.
struct Interrupted : std::exception {};

// Blocks the stop signals, SIGCHLD, SIGPIPE and SIGXFSZ, and returns that set. An ignored SIGHUP,
// as under nohup, stays ignored.
sigset_t hold_signals();
// Restores the signal mask, which delivers pending signals. A forked child calls this before exec.
void release_signals();

// Whether a stop signal is pending.
bool is_interrupted();
void check_interrupted();

} // namespace probec
