// Finds where the code goes past a statement on the paths that have no sure marker of it.
//
// Each path of the code goes from one landmark to the next; see landmarks.h. The source has only a
// few ways between those two, through statements that left no landmark. If all of them lead through
// the wanted statement, the path gets a stand-in. If none does, it gets none. Otherwise the
// statement has no stand-ins at all.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

// The statement's sure markers, and a stand-in on each other path. Empty if one is not certain.
std::vector<Candidate> with_dropped_paths(const Function& function, size_t instance,
                                          const SourceStatement& statement);

} // namespace probec
