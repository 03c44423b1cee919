// Finds the locations that still describe a variable as it was before an assignment.
#pragma once

#include "probes/locations/assignments.h"
#include "probes/locations/described.h"

namespace probec {

// The line of that assignment. The marker must be a statement's.
std::optional<u64> missed_assignment(const DescribedVariable& described,
                                     const FunctionSource& source,
                                     const std::vector<Assigning>& assignments);

} // namespace probec
