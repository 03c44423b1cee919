#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Location lists say where a variable is at a statement marker, but memory may be out of date
// there: the compiler's instruction scheduler moves stores across markers.
struct MovedStores {
    bool to_stack = false;
    bool elsewhere = false;
};

// Stores beside `candidate` that come before it in the source and after it in the code, or the
// reverse.
MovedStores moved_stores(const Candidate& candidate);

} // namespace probec
