// Finds where a statement has done all its work, for the sake of a next one that has no marker.
//
// In `pr_err(...); return -EINVAL;` the `return` may have no instruction of its own. It runs as
// often as the statement before it, so any instruction will do that does so too, comes after that
// one's stores and calls, and comes before the next marker.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

// Null unless one simple statement alone leads to `statement`, and to nothing else.
const SourceStatement* statement_before(const FunctionSource& source,
                                        const SourceStatement& statement);

// Stand-ins. The markers are all those of the statement `text` in one instance, and must be sure.
// Empty unless each has an end.
std::vector<Candidate> ends_of_statement(const std::vector<Candidate>& markers, Tokens text,
                                         const SourceStatement& next, const FunctionSource& source);

} // namespace probec
