// Finds where an inlined call begins if the compiler did not mark it; see unmarked_code.h.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// A call that left no code has one candidate, which is skipped.
std::vector<Candidate> unmarked_candidates(const Function& function, size_t instance);

} // namespace probec
