// Finds where GCC describes a variable that nothing reads any more by just one of its values.
//
// Where paths with different values meet, a variable that is still needed gets a common place. One
// that is not needs none, and GCC may go on describing it as it was before the paths parted.
#pragma once

#include "probes/locations/assignments.h"
#include "probes/locations/described.h"

namespace probec {

// Whether no statement that has code can read the variable from the marker's statement on.
bool is_dead(const DescribedVariable& described, const FunctionSource& source,
             const std::vector<Assigning>& assignments);

// The line of one of several assignments that reach the marker, if nothing reads the variable after
// their paths have met.
std::optional<u64> unmerged_assignment(const DescribedVariable& described,
                                       const FunctionSource& source,
                                       const std::vector<Assigning>& assignments);

// For a variable that is described as a constant: the line of another assignment that reaches the
// marker, if that may have run without leaving a trace.
std::optional<u64> unbound_assignment(const DescribedVariable& described,
                                      const FunctionSource& source,
                                      const std::vector<Assigning>& assignments);

// The last assignment on each path of the source to the marker's statement. Null stands for none.
std::set<const Assigning*> last_assignments(const DescribedVariable& described,
                                            const FunctionSource& source,
                                            const std::vector<Assigning>& assignments);

} // namespace probec
