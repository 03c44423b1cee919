// compile --standalone: a plain libbpf object with the prologues built in.
//
// A generic loader sets no attach cookie and no enable flag, so each site gets a small program of
// its own that calls its variant. The generated C is compiled together with the script, which
// leaves maps, CO-RE and BTF to Clang. The prologues go in as inline assembly, with the
// instructions that a run would load.
#pragma once

#include "commands/planning/script.h"

namespace probec {

// Fails if the script uses a feature that a standalone object cannot have. It resolves nothing.
void check_standalone(const Script& script);
// The C source to append to the script's.
std::string standalone_source(const Script& script, const Plan& plan, Resolver& resolver);

} // namespace probec
