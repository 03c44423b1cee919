// Confirms a marker by a call, a store or a test that only its statement makes.
//
// Other paths can come to a statement's code only if the compiler has merged it with the like code
// of another statement. Where the source has no such other, the statement runs whenever its call or
// store does, whatever became of the markers before it.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

// Whether such an instruction follows the marker in its basic block. It may be that of a later
// statement which runs as often.
bool precedes_unique_action(const Candidate& marker, const SourceStatement& statement);
// The same for the marker of a line, or for an entry by the statement that always makes its call.
bool precedes_unique_action(const Candidate& marker);

} // namespace probec
