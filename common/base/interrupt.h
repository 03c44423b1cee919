// Signals that ask a run to stop. Once the kernel holds probes they are blocked, because dying of
// one would keep the prompt until the kernel has removed every probe.
#pragma once

#include <csignal>
#include <exception>

namespace probec {

// Thrown where a stop is noticed before tracing has begun.
struct Interrupted : std::exception {};

// Blocks them, with SIGCHLD and those that a failed write raises, and gives the set. A hang-up that
// is being ignored, as under nohup, stays so.
sigset_t hold_signals();
// Also for a child, before it runs the user's command. A signal that is waiting takes effect.
void release_signals();

// Whether one is waiting.
bool is_interrupted();
void check_interrupted();

} // namespace probec
