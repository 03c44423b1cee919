// Finds stale locations by comparing them with the assignments in the source.
#pragma once

#include "probes/locations/described.h"

namespace probec {

// The marker must be a statement's. Without the source, no reason is found.
Reason staleness_by_source(const DescribedVariable& described);

} // namespace probec
