// A plain libbpf object with the prologues built in.
//
// Such a loader passes no cookie and turns no switch on, so each site gets a small program of its
// own that calls its variant. The text made here is compiled together with the script, which leaves
// maps, CO-RE and BTF to Clang. The prologues are not generated a second time as C: they go in as
// the instructions that a run would load.
#pragma once

#include "commands/planning/script.h"

namespace probec {

// Fails for what such an object cannot do, before anything is resolved.
void check_standalone(const Script& script);
// C text to follow the script's.
std::string standalone_source(const Script& script, const Plan& plan, Resolver& resolver);

} // namespace probec
