// Checks GCC's markers against each other, with the source at hand.
//
// The optimiser copies markers with their code. So two statements that the source runs equally
// often have markers that the machine code passes equally often, unless some were dropped or
// merged. One is then a witness for the other:
//
//  - Of the ways in which the markers at joins can be passed, one may make the counts equal.
//  - A path from the witness that avoids the markers of a line or a call has lost one.
//  - A path to a marker that avoids the statement before it comes from merged code.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Both change which of `all` are sure, and which are there to say that a copy may be missed.
void check_call(const Function& function, size_t instance, std::vector<Candidate>& all);
// `owners` are the instances of the line's function.
void check_line(const Function& function, const std::vector<size_t>& owners, u64 line,
                std::vector<Candidate>& all);

// A skipped candidate for each statement of `files` that has no marker and no code in `function`,
// and that is seen to run there. They do not refer to `function`.
std::vector<Candidate>
lines_without_marker(const Function& function, const std::vector<u32>& files,
                     const std::function<bool(size_t instance, u64 line)>& is_wanted);

} // namespace probec
