// Works out the runtime's map sizes and features from a plan.
#pragma once

#include "loader/loader.h"

namespace probec {

// The size of the largest value that the site aggregates for --count or --hist.
u64 tally_bytes(const Plan& plan, const PlannedSite& planned);

// `script` may be null.
RuntimeOptions runtime_options(const Plan& plan, std::span<const AttachPoint> points,
                               const LoaderOptions& options, AddressBook& addresses);

} // namespace probec
