// Which variables can be read at an instruction between two statements, where there is no marker.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

// `place` is after the statements or tests `done`, and before `next`. DWARF need not yet describe
// the assignments of those there, and may already describe those that follow, so the variables
// of both are unavailable.
std::shared_ptr<const StandIn> stand_in_between(const Candidate& place,
                                                const std::vector<Tokens>& done,
                                                const SourceStatement& next,
                                                const FunctionSource& source);

} // namespace probec
