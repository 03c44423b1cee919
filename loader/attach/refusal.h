#pragma once

#include "prologue/plan.h"

namespace probec {

// Turns the errno of a failed attach into the reason for skipping the site. Throws instead if the
// cause is not specific to the site, or if the user named exactly this tracepoint or function.
Reason refusal_for(int error, const Plan& plan, const PlannedSite& planned);

} // namespace probec
