// Decides how each site is attached. It makes no call to the kernel, so `explain` can show it.
#pragma once

#include "common/kernel/facts.h"
#include "loader/attach/mechanism.h"
#include "prologue/plan.h"

namespace probec {

struct AttachPolicy {
    std::function<bool(Feature)> kernel_has;
    bool records_stacks = false; // which takes a whole pt_regs
    bool is_profiled = false;    // a program that is reached by a tail call cannot be
};

// In the order in which they are attached. A skipped site has none.
std::vector<AttachPoint> plan_attachment(const Plan& plan, size_t site_index,
                                         const AttachPolicy& policy);

// The one that any kernel has for a trigger. The others take programs of the same type.
const Mechanism& plain_mechanism(const Trigger& trigger, bool in_program);
const Mechanism& plain_mechanism(const Site& site);

} // namespace probec
