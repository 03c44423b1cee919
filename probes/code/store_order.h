#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Location lists say where a variable is at a marker, but nothing says that memory is up to date
// there: the scheduler moves stores across markers.
struct MovedStores {
    bool to_stack = false;
    bool elsewhere = false;
};

// Stores beside `candidate` that come before it in the source and after it in the code, or the
// reverse.
MovedStores moved_stores(const Candidate& candidate);

} // namespace probec
