// Turns the functions that snoop is given into probes.
#pragma once

#include "commands/inspect/options.h"
#include "commands/planning/script.h"

namespace probec {

constexpr const char* result_argument = "(result)";
constexpr const char* stack_argument = "(stack)";
constexpr const char* verdict_argument = "(verdict)";

struct SnoopProbe {
    // Call: records a call's return, and its entry if ToRingBuffer::with_entry is set. EntryOnly:
    // inlined calls, whose return cannot be observed. Lines: the sites for --lines.
    enum class Role : u8 { Call, EntryOnly, Lines };
    Role role = Role::Call;
    size_t function = 0;
};

struct SnoopPlan {
    Plan plan;
    std::vector<SnoopProbe> probes;                            // parallel to plan.probes
    std::map<std::pair<std::string, u64>, std::string> source; // line text, by file and line
};

// A section for each function, with that of --under first.
Script read_functions(const SnoopOptions& options);

SnoopPlan plan_snoop(const SnoopOptions& options, const Script& script, Resolver& resolver);

} // namespace probec
