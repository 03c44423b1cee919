// Turns the session's loss counters into warnings.
#include "loader/session/session.h"

#include "common/base/text.h"

#include <fmt/core.h>

namespace probec {

std::vector<Diagnostic> Session::losses() const {
    const volatile probec_state& state = state_;
    std::vector<Diagnostic> losses;
    const auto add = [&](u64 count, const char* noun, const char* message, const char* note) {
        if (count != 0)
            losses.push_back(
                diagnose(fmt::format(fmt::runtime(message), counted(count, noun)), note));
    };
    add(state.lost + perf_buffers_.lost(), "event", "lost {}: the buffer was full or busy",
        "raise --buffer-size, or have the handler return 0 more often");
    add(unfinished_, "event", "lost {}: a handler was still writing at the end of the run", "");
    add(state.starved, "hit", "lost {}: there was no scratch space for the arguments", "");
    add(state.entered > state.returned ? state.entered - state.returned : 0, "call",
        "missed the return of {}",
        "they were still running at the end, never returned, ended where they could not be "
        "probed, or found no return-probe slot free");
    add(loader_.skipped_hits(), "hit",
        "the kernel skipped {} that came while a BPF program was running",
        "they may be of any task, or of calls that a handler made. A raw_tp, tp_btf, fentry or "
        "fexit section also misses hits while its handler is preempted; a spec does "
        "not, unless it is given --mechanism trampoline");
    add(loader_.runtime().skipped_new_tasks(), "new task",
        "the kernel did not tell of {}, which may have been left out or taken for an older one",
        "trace all tasks with -a");
    add(state.untracked, "new task", "{} could not be followed: there were too many",
        "trace all tasks with -a");
    add(state.undecided, "hit",
        "left out {} for which --if or a site's guard needed a value that was unavailable",
        "test a pointer before following it, as in 'p && p->member > 0'");
    const auto add_stops = [&](probec_stop why, const char* cause, const char* note) {
        if (const u64 count = state.stopped[why]; count != 0)
            losses.push_back(
                diagnose(fmt::format("cut short {} at {}, the last on line {}",
                                     counted(count, "hit"), cause, u64{state.stopped_at[why]}),
                         note));
    };
    add_stops(PROBEC_STOP_UNAVAILABLE, "a value that was unavailable",
              "test a pointer before following it, or ask with AVAILABLE(value)");
    add_stops(PROBEC_STOP_LOOP, "the bound of a loop",
              "the verifier allows more turns for a loop that reads and prints less");
    add_stops(PROBEC_STOP_BUG, "BUG() or unreachable code", "");
    add(state.uncounted, "hit", "did not count {}: there were too many different values",
        "narrow the probe with --if, or use --hist");
    add(state.unmarked, "time", "the table of watched tasks and objects was full {}",
        "calls beneath another, and frees, may be missing; narrow the probe");
    add(state.unwritten, "line", "the kernel would not write {} to its trace buffer",
        "it takes 12 values and 512 bytes a line, and fewer conversions than printf");
    for (const u32 cpu : perf_buffers_.revived_cpus())
        losses.push_back(diagnose(
            fmt::format("CPU {} came online, and for up to half a second had no perf buffer", cpu),
            "output sent there, and the names of its tasks and frames, may be missing"));
    return losses;
}

} // namespace probec
