// Detects tail merging (cross-jumping): paths that end in the same instructions share one copy,
// which has only one path's markers. The others jump into it, often in mid-statement.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

bool is_in_merged_code(const Function& function, Position marker);

// Paths also meet at the end of a statement that branches. With the source, that can be told apart.
// `markers` are all those of one call or statement.
void clear_doubt_of_merging(std::vector<Candidate>& markers);

// Whether a path comes to the marker's block from a statement after which its own cannot run.
bool is_entered_from_elsewhere(const Candidate& marker, const SourceStatement& statement);

} // namespace probec
