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

// The code may have a value in a register, and never store it to the member that the source loads
// it from: if that is of a local, or if another store follows before any call.
bool may_read_dropped_store(const Candidate& candidate, const Expr& load);

// Visits what can run from `first` on, up to each path's first call, until `is_wanted` holds.
bool any_before_a_call(const Flow& flow, Flow::Index first,
                       const std::function<bool(Flow::Index)>& is_wanted);

} // namespace probec
