// Finds the edges of the control flow on which an `if` goes to a statement that has no marker.
//
// In `if (copy_from_user(...)) return -EFAULT;` the `return` may have no instruction of its own.
// But if the statement on the other side has a marker, then the `if` has gone this way at each edge
// after which that marker can no longer be reached.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

// An `if`, and the statement on its other side.
struct Fork {
    const SourceStatement& choice;
    const SourceStatement& other;
    Tokens test;
};

// Nothing unless an `if` alone leads to `statement`, and to one other.
std::optional<Fork> fork_before(const FunctionSource& source, const SourceStatement& statement);

// Stand-ins for `next`, whose variables are those at the branch instructions. The markers are all
// those of the fork's two statements in one instance, and must be sure. Empty if the edges are not
// certain.
std::vector<Candidate> edges_away_from(const std::vector<Candidate>& other,
                                       const std::vector<Candidate>& choice, Tokens test,
                                       const SourceStatement& next);

} // namespace probec
