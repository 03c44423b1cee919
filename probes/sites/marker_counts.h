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

using Markers = std::vector<Candidate>;

Flow::Index index_of(const Candidate& marker);
std::set<Flow::Index> indices_of(const Markers& markers);
bool are_sure(const Markers& markers);
// There a loop's own marker may be passed in each turn, or only before the first.
bool is_at_loop_header(const Candidate& marker);

// In the terms of frequencies.h. Nothing if one of them is on a path that never ends the function.
std::optional<u64> total_count(const Markers& markers);

// Decides for each marker at a shared address whether all paths pass it, or only the one that falls
// through. Nothing unless exactly one choice gives the witness's count.
std::optional<Markers> matched_to(const Markers& witness, const Markers& markers);

// A marker of the witness from which a path ends the function, or comes to the witness again, and
// passes none of `markers`.
std::optional<u64> path_around(const Markers& witness, const Markers& markers);

} // namespace probec
