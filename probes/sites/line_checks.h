// Checks the markers of a line against their witnesses; see marker_counts.h.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Changes which of `all` are sure, and which are there to say that a copy may be missed. `owners`
// are the instances of the line's function.
void check_line(const Function& function, const std::vector<size_t>& owners, u64 line,
                std::vector<Candidate>& all);

// A skipped candidate for each statement of `files` that has no marker and no code in `function`,
// and that is seen to run there. They do not refer to `function`.
std::vector<Candidate>
lines_without_marker(const Function& function, const std::vector<u32>& files,
                     const std::function<bool(size_t instance, u64 line)>& is_wanted);

} // namespace probec
