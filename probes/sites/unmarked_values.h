// Which of Clang's locations can be trusted at a call or a line of optimised code.
//
// Without markers, a location is that of an address and not of a statement, so a variable may be
// described as it is after an assignment that was folded away or moved. Clang also leaves an old
// value described when it drops an assignment, and errs in some of the formulas with which it
// rebuilds a dropped value. So the variable must have only one value, and that must be stored.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// Why a site that reads this local or parameter is unsure, if it is.
Reason doubt_about(const Candidate& candidate, const std::string& name, const Variable& local);

} // namespace probec
