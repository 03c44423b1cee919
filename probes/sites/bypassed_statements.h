// Finds a path of the machine code that goes past a statement without its marker.
//
// Where GCC knows how a test will end, it jumps straight to the outcome, and may drop the markers
// of what it passes. By the source, only a few marked statements can come next after another. So if
// the code goes from that one's marker to any other, or to the function's end, one of them is lost.
// So are those after it, up to where the code has arrived.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

// The address of the marker at which such a path begins. A path through one of `stops` is none.
std::optional<u64> path_past_statement(const Function& function, size_t instance,
                                       const SourceStatement& statement,
                                       const std::set<Flow::Index>& stops);

} // namespace probec
