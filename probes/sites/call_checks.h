// Checks the entry markers of an inlined call against their witnesses; see marker_counts.h.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Changes which of `all` are sure, and which are there to say that a copy may be missed.
void check_call(const Function& function, size_t instance, std::vector<Candidate>& all);

// Where a path has lost the whole call of `instance`, and with it the `inner` markers that each
// call passes, unless those have more copies than the entry.
std::optional<u64> path_without_call(const Function& function, size_t instance,
                                     const std::vector<Candidate>& inner);

} // namespace probec
