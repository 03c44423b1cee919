// Keeps resolved probes between runs, so that the same spec needs no search the next time.
//
// A stale site would give wrong values, so only the plain case is kept: all sites are in vmlinux,
// and nothing went into them but its file, the loaded modules' build IDs and some source files.
#pragma once

#include "probes/sites/catalog.h"

namespace probec {

// The probe from the cache, or else from `resolve`.
Probe cached_probe(const Spec& spec, const ResolverOptions& options, Catalog& catalog,
                   const std::function<Probe()>& resolve);

// Readies the kernel's debug info for searches by these names, as search_ahead() does. That spares
// the pass over all of it when only a spec's line or arguments were edited.
void search_ahead_cached(const Image& kernel, const std::set<std::string>& names);

// The link-time address of one of the kernel's symbols, from the cache or else from `look_up`.
std::optional<u64> cached_symbol(const std::string& name, Catalog& catalog,
                                 const std::function<std::optional<u64>()>& look_up);

} // namespace probec
