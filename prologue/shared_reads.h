// Merges a site's loads, so that one bpf_probe_read serves several arguments. A helper call costs
// about as much as the rest of a prologue, and `p->q->a p->q->b` needs two calls instead of four.
#pragma once

#include "common/model/site.h"

namespace probec {

// Loads at constant, aligned offsets from one base, which are read together. They do not overlap.
struct Window {
    Expr base;
    Space space = Space::Kernel;
    Range span;              // from `base`, modulo 2^64
    std::vector<Expr> loads; // sorted by offset
};

// A load's constant offset from its base address.
u64 distance_of(const Expr& load);

// The windows for the arguments whose `on_entry` matches. Each comes after the windows that its
// base needs. Empty if merging would save no helper call.
std::vector<Window> shared_reads(const Site& site, bool on_entry);

} // namespace probec
