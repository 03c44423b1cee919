// Finds where an inlined call begins if the compiler did not mark it, as Clang never does.
//
// The call begins on each edge by which control first enters its instructions. That is unsure, as
// they may have been moved, or copied by unrolling a loop. It is sure in one case: the first basic
// block has a store, call or branch that the source reaches unconditionally, and that has no copy.
// Clang also describes a parameter as it is after the statements that it folded away, so the source
// must never assign one.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// A call that left no code has one candidate, which is skipped.
std::vector<Candidate> unmarked_candidates(const Function& function, size_t instance);

} // namespace probec
