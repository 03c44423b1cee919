// Tells jump threading from tail merging, on a path that reaches a statement and lacks the marker
// of the one that must come before it.
//
// GCC drops the markers of tests whose outcome it knows on a path. The path is then the source's,
// with a gap. It is taken to be so if the gap has nothing but tests and copies, and if no other
// statement can have had the same code: by its text, or because each that the path could have come
// to instead has kept its markers.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

// `skipped` is the nearest dominator of the marker's `statement` that has markers.
bool is_reached_by_threading(const Candidate& marker, const FunctionSource& source,
                             const SourceStatement& statement, const SourceStatement& skipped);

} // namespace probec
