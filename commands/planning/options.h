#pragma once

#include "common/model/tally.h"
#include "probes/resolver.h"

namespace probec {

// Which of a script's programs to run, and where.
struct ProgramChoices {
    std::vector<std::string> only; // these two are globs
    std::vector<std::string> skipped;
    std::vector<std::string> attachments; // PROGRAM=POINT
};

struct ScriptOptions {
    std::string input;              // C source or a BPF object
    std::vector<std::string> specs; // given on the command line, with no handler
    ResolverOptions resolver;

    // --if and the tallies apply to `specs`, or to the script's sections if there are none.
    std::string condition;
    std::vector<std::pair<probec_tally_kind, std::string>> tallies;
    std::vector<std::string> groups;   // the lists of --by
    u32 sample_period = 0;             // likewise; 0 for all hits
    std::vector<std::string> triggers; // specs, to which none of those apply
    bool to_ftrace = false;
    bool for_all_tasks = false;
    bool keeps_classes = false;    // as in Spec, since the events are for another program
    bool is_only_compiled = false; // its specs will not be resolved
    ProgramChoices programs;
    std::vector<std::string> event_types; // [MAP=]TYPE
};

} // namespace probec
