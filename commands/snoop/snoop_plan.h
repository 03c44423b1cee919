// Turns the functions that snoop is given into probes.
#pragma once

#include "commands/inspect/options.h"
#include "commands/planning/script.h"
#include "probes/callees.h"

namespace probec {

constexpr const char* result_argument = "(result)";
constexpr const char* stack_argument = "(stack)";
constexpr const char* verdict_argument = "(verdict)";

struct SnoopProbe {
    // Call: records a call's return, and its entry if ToRingBuffer::with_entry is set. EntryOnly:
    // inlined calls, whose return cannot be observed. Lines: the sites for --lines. Callees: those
    // for --calls. The last two: the task leaves the CPU, and is back.
    enum class Role : u8 { Call, EntryOnly, Lines, Callees, SwitchOut, SwitchIn };
    Role role = Role::Call;
    size_t function = 0;
};

struct SnoopPlan {
    Plan plan;
    std::vector<SnoopProbe> probes;                            // parallel to plan.probes
    std::map<std::pair<std::string, u64>, std::string> source; // line text, by file and line
    bool shows_times = false;                                  // of lines and callees

    // For --calls. The sites are by their index in the plan.
    std::unique_ptr<CalleeFinder> finder;
    std::map<size_t, CalleeSite> callees;
    std::map<size_t, LinkedAddress> roots; // the function of each site with the role Call

    // Adds the sites to the probe with the role Callees.
    void add_callees(std::vector<CalleeSite> found);
};

// A section for each function, with that of --under first.
Script read_functions(const SnoopOptions& options);

SnoopPlan plan_snoop(const SnoopOptions& options, const Script& script, Resolver& resolver);

} // namespace probec
