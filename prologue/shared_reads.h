// Which of a site's loads are made once for all its arguments. A helper call costs about as much
// as the rest of a prologue, and `p->q->a p->q->b` would otherwise take four where two will do.
#pragma once

#include "common/model/site.h"

namespace probec {

// Loads at constant, aligned distances from one address. They do not overlap.
struct Window {
    Expr base;
    Space space = Space::Kernel;
    Range span;              // from `base`, modulo 2^64
    std::vector<Expr> loads; // in order
};

// How far a load is from its window's base.
u64 distance_of(const Expr& load);

// For the arguments that are fetched `on_entry`, or the others. A window comes after those that its
// base needs. None if nothing would be saved.
std::vector<Window> shared_reads(const Site& site, bool on_entry);

} // namespace probec
