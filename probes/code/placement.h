// Puts a site on instructions that can be probed, so that it still fires at the same moments.
//
// Two things keep a site off its own address. The kernel may refuse a kprobe there, as on a static
// branch. Or the site is for one edge into a join, and other paths reach the address too. Then:
//
//  - It moves back over an instruction, and its locations are rewritten to give the same values.
//    On a conditional branch, a guard tests the saved flags. On a static branch, it reads the code.
//  - It moves forward over a static branch, to both successors.
//  - If the edge comes from a call, or a store that the site could see, it stays at the join. A
//  keeper
//    on that instruction leaves a token, which the guard takes.
//  - Failing those, it asks for a hardware breakpoint.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/spec/spec.h"

namespace probec {

// `site` has the candidate's address, and its arguments located there. If nothing works, it comes
// back skipped or unsure. One that needs a breakpoint stays skipped until it is given one.
std::vector<Site> place_site(Site site, Image& image, const Candidate& candidate, const Spec& spec);

// Sets the site's address, symbol and offset. `function` may be null.
void set_address(Site& site, const Image& image, const Function* function, u64 address);

Keeper keeper_at(const Function& function, u64 address, Expr frame, Expr value);

} // namespace probec
