// Finds where a line begins in optimised code that has no marker for it, as Clang's never has; see
// unmarked_code.h.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// They are all sure, or all unsure.
std::vector<Candidate> unmarked_line_candidates(const Function& function, size_t instance,
                                                u64 line);

// The lines of `files` that have code of Clang's, or make an inlined call. Either may lack an
// is_stmt row.
std::set<u64> lines_of_unmarked_code(const Function& function, const std::vector<u32>& files);

// Whether a statement begins on the line and has instructions in `instance`. GCC can drop its
// marker and keep those.
bool has_code_for(const Function& function, size_t instance, u64 line);
// Adds all such lines of `files`, if the unit has markers.
void add_lines_with_code(const Function& function, const std::vector<u32>& files,
                         std::set<u64>& lines);

// A skipped candidate, which does not refer to `function`.
Candidate line_without_code(const Function& function, size_t instance,
                            const std::vector<u32>& files, u64 line);

// A skipped candidate for each statement, or only that on `line`, in each instance that has no code
// for it, or only in those of the `owner`'s function. They do not refer to `function`.
std::vector<Candidate> lines_without_code(const Function& function, const std::vector<u32>& files,
                                          std::optional<u64> line, const Instance* owner);

} // namespace probec
