// Chooses the attach mechanism for each site. It attaches nothing, so `explain` can use it.
#pragma once

#include "common/kernel/btf.h"
#include "common/kernel/facts.h"
#include "loader/attach/mechanism.h"
#include "loader/attach/mechanism_choice.h"
#include "prologue/plan.h"

namespace probec {

struct AttachPolicy {
    std::function<bool(Feature)> kernel_has;
    bool records_stacks = false; // needs a full pt_regs, which rules out kprobe-multi
    bool is_profiled = false;    // --stat cannot profile a program that is reached by a tail call
    MechanismChoice choice = MechanismChoice::KprobeMulti;
    // The kernel skips a trampoline's program on a CPU while a preempted task is still in it.
    bool is_preemptible = true;
    std::function<SharedBtf()> kernel_types;
};

// Why a site that is not skipped does not use the mechanism that the user chose; null if it does.
const char* why_not_chosen(const Plan& plan, size_t site_index, const AttachPolicy& policy);

// A site's attach points, in the order in which to attach them. A skipped site has none.
std::vector<AttachPoint> plan_attachment(const Plan& plan, size_t site_index,
                                         const AttachPolicy& policy);

// Those of all sites from `first_site` on.
std::vector<AttachPoint> attach_points(const Plan& plan, size_t first_site,
                                       const AttachPolicy& policy);

// The mechanism for a trigger that works on every kernel. plan_attachment() may choose a better
// one, which takes the same program type.
const Mechanism& plain_mechanism(const Trigger& trigger, bool in_program);
const Mechanism& plain_mechanism(const Site& site);

} // namespace probec
