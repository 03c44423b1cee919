#pragma once

#include "loader/attach/attach_plan.h"
#include "prologue/plan.h"

namespace probec {

// Tells the user about the sites from `first` on that are skipped or unsure.
void report_sites(const Plan& plan, size_t first, bool verbose);

// Warns of the sites, from `first` on, in functions that the running kernel no longer runs.
void report_live_patches(const Plan& plan, size_t first);

// Fails if the kernel has refused, or would refuse, every site of some probe.
void require_live_sites(const Plan& plan);

// Warns of the sites in the kernel that cannot use the mechanism that the user chose.
void report_mechanisms(const Plan& plan, const AttachPolicy& policy);

} // namespace probec
