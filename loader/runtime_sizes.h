// What a plan needs of the runtime.
#pragma once

#include "loader/loader.h"

namespace probec {

// Of the largest value that a site counts.
u64 tally_bytes(const Plan& plan, const PlannedSite& planned);

// `script` may be null.
RuntimeOptions runtime_options(const Plan& plan, std::span<const AttachPoint> points,
                               const BpfObject* script, const LoaderOptions& options,
                               AddressBook& addresses);

} // namespace probec
