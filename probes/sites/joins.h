// Decides which paths pass a marker whose address is a join of the control flow.
//
// GCC writes the markers that end one basic block and those that begin the next at the same
// address, in that order, and does not say where the label is between them. Those before it are
// passed only by falling through. The evidence for its place:
//
//  - A marker is after the label if its statement or inlined call has code in the joined block, and
//    no jump comes from within that statement or call. Every later marker is after it too.
//  - A marker is before the label if a variable that a jumping path lacks still has a location at
//    it, since a location survives a join only if all paths have one.
//  - An inlined call's entry is before the label if each jump comes from inside the call.
//  - The source may show that every jump passes the statement, or that none does; see
//    source_joins.h.
//
// GCC also drops the markers of an edge that has no instructions, so a marker that is before the
// label may be the only one left for all paths. Without evidence, or with evidence for both, the
// answer is Unknown.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// `entered` is the instance whose entry the marker is, if it is one.
Arrival arrival_at(const Function& function, Position marker, std::optional<size_t> entered);

// Sets the candidate's `only_from` or `doubt` accordingly.
void apply_arrival(Candidate& candidate, Arrival arrival);

// The last is_stmt row on each path to the end of the instruction `at`, of those that count.
std::vector<const Row*> last_markers(const Function& function, Flow::Index at,
                                     const std::function<bool(const Row&)>& counts = {});

// What BUG() has after its trap never runs. Its markers are at the address of whatever follows.
bool follows_own_trap(const Function& function, const Row& marker);

} // namespace probec
