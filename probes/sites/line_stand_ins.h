// Gives stand-ins to the lines that have no marker, or no sure one; see stand_ins.h.
#pragma once

#include "probes/sites/stand_ins.h"

namespace probec {

struct LineCandidates {
    std::vector<Candidate> found;
    // Skipped ones for the instances that have no other, though the line may run there. They do not
    // refer to the function.
    std::vector<Candidate> unseen;
};

// As line_candidates(), with stand-ins in each instance that has no sure ones.
LineCandidates line_candidates_or_stand_ins(const Function& function, const std::vector<u32>& files,
                                            u64 line, KernelNames& names);

// The lines of `files` on which a statement of `function` or of its inlined calls begins.
std::set<u64> written_lines(const Function& function, const std::vector<u32>& files);

} // namespace probec
