// Finds every marker at which a call of one inlined function begins.
//
// DW_AT_entry_pc names one for each call. When the optimiser copies a call, the others are only
// is_stmt rows at the function's declaration, which do not say which call they are a copy of.
#pragma once

#include "probes/sites/function.h"

namespace probec {

// The markers of all the calls in `function` of what `instance` is a call of.
const std::vector<EntryMarker>& entry_markers(const Function& function, size_t instance);

} // namespace probec
