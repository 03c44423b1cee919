#include "tracer/losses.h"

#include "base/text.h"

#include <fmt/core.h>

namespace probec {

std::vector<Diagnostic> losses_of(Loader& loader, const Channels& channels, u64 unfinished,
                                  bool lost_task_records) {
    const volatile probec_state& state = loader.runtime().state();
    std::vector<Diagnostic> losses;
    const auto add = [&](u64 count, const char* noun, const char* message, const char* note) {
        if (count != 0)
            losses.push_back(
                diagnose(fmt::format(fmt::runtime(message), counted(count, noun)), note));
    };
    add(state.lost + channels.lost(), "event", "lost {}: the buffer was full or busy",
        "raise --buffer-size, or have the handler return 0 more often");
    add(unfinished, "event", "lost {}: a handler was still writing at the end of the run", "");
    add(state.starved, "hit", "lost {}: there was no scratch space for the arguments", "");
    add(state.entered > state.returned ? state.entered - state.returned : 0, "call",
        "missed the return of {}",
        "they were still running at the end, never returned, ended where they could not be "
        "probed, or found no return-probe slot free");
    add(loader.skipped_hits(), "hit",
        "the kernel skipped {} that came while a BPF program was running",
        "they may be of any task, or of calls that a handler made. A raw_tp, tp_btf, fentry or "
        "fexit section also misses hits while its handler is preempted; a spec does not");
    add(loader.runtime().skipped_new_tasks(), "new task",
        "the kernel did not tell of {}, which may have been left out or taken for an older one",
        "trace all tasks with -a");
    add(state.untracked, "new task", "{} could not be followed: there were too many",
        "trace all tasks with -a");
    add(state.undecided, "hit", "left out {} for which --if needed a value that was unavailable",
        "test a pointer before following it, as in 'p && p->member > 0'");
    add(state.uncounted, "hit", "did not count {}: there were too many different values",
        "narrow the probe with --if, or use --hist");
    add(state.unmarked, "time", "the table of watched tasks and objects was full {}",
        "calls beneath another, and frees, may be missing; narrow the probe");
    add(state.unwritten, "line", "the kernel would not write {} to its trace buffer",
        "it takes 12 values and 512 bytes a line, and fewer conversions than printf");
    for (const u32 cpu : channels.revived_cpus())
        losses.push_back(diagnose(
            fmt::format("CPU {} came online, and for up to half a second had no perf buffer", cpu),
            "output sent there, and the names of its tasks and frames, may be missing"));
    if (lost_task_records)
        losses.push_back(diagnose("processes came and went too quickly to follow them all",
                                  "some frames and tasks have no names"));
    return losses;
}

} // namespace probec
