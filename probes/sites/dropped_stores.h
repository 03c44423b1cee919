// Finds the sites at which memory lacks an assignment that the source has made, or has one early.
//
// Memory has to be right only where other code can look, which is at calls. In between, a compiler
// drops a store that another follows, makes it after a loop or a join, or merges it with its
// neighbour's. DWARF says nothing of this. But GCC keeps the marker of the assignment, so a path
// from that marker to the site without the store shows it.
//
// An assignment is matched by the name of the member, pointer or global that the spec reads, and
// not by the object. This needs the source.
#pragma once

#include "common/model/site.h"
#include "probes/sites/candidate.h"
#include "probes/sites/writing_statements.h"
#include "probes/spec/spec.h"

namespace probec {

// Why `site`, which is not yet moved from the candidate, is unsure for that, if it is.
Reason dropped_store(const Candidate& candidate, const Spec& spec, const Site& site);

// The same for one load that the spec does not name, in code with markers.
bool may_lack_store(const Candidate& candidate, const Lvalue& name, const Expr& load);

} // namespace probec
