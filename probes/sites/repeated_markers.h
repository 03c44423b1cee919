// Finds markers that one path passes in turn, though the source runs their statement once at most.
//
// GCC leaves the markers of an edge that has no instructions at the next address, beside those of
// another path.
#pragma once

#include "probes/sites/marker_counts.h"

namespace probec {

// These make them unsure. `statement` is the first token of one in the source of `instance`.
void doubt_repeated_entries(const Function& function, size_t instance, Markers& entries);
void doubt_repeated_markers(const Function& function, size_t instance, const Token& statement,
                            Markers& markers);

} // namespace probec
