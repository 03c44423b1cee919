#pragma once

#include "prologue/plan.h"

namespace probec {

// Why a site is skipped, after its attachment failed with `error`. It throws an Error in place of
// that if the cause is not this one site, or if the user named just this tracepoint or function.
Reason refusal_for(int error, const Plan& plan, const PlannedSite& planned);

} // namespace probec
