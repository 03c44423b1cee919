#pragma once

#include "prologue/plan.h"

namespace probec {

// Tells the user about the sites from `first` on that are skipped or unsure.
void report_sites(const Plan& plan, size_t first, bool verbose);

// Fails if the kernel has refused, or would refuse, every site of some probe.
void require_live_sites(const Plan& plan);

} // namespace probec
