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

// Visits what can run from `first` on, up to each path's first call, until `is_wanted` holds.
bool any_before_a_call(const Flow& flow, Flow::Index first,
                       const std::function<bool(Flow::Index)>& is_wanted);

} // namespace probec
