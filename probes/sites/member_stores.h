// Finds the instructions that store to a member of any object of a struct type.
//
// Such a store adds the member's offset to a register that points at the struct, or at one that
// embeds it. Stores through a pointer to the member itself, and memset() and the like, are missed.
#pragma once

#include "probes/sites/find_candidates.h"

namespace probec {

// Each candidate has the variables `object`, `old` and `new`. False if the image lacks the struct.
bool find_member_stores(Image& image, const ProbePoint& point, const CandidateVisitor& visit);

} // namespace probec
