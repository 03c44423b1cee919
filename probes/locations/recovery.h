// Finds a value that DWARF does not locate at a site, where it is provably the same as one that
// DWARF does locate. Each function gives nothing if it has no proof.
#pragma once

#include "probes/locations/scopes.h"

namespace probec {

// From a later instruction of the site's basic block, by running those between symbolically.
std::optional<Storage> value_from_later(const Candidate& candidate, Die variable);

// From a keeper at the last instruction that had it, on every path to the site.
std::optional<Storage> value_from_earlier(const Candidate& candidate, Die variable);

// From keepers at each assignment that reaches the statement, or just after it.
std::optional<Storage> value_from_assignments(const Candidate& candidate, Die variable,
                                              const Recovery& recovery);

// The parameter at `index` of an inlined call, from the argument that the caller wrote.
std::optional<Storage> value_from_caller(const Candidate& candidate, size_t index, Die parameter,
                                         const Recovery& recovery);

// In the destructor of a guard(): the pointer that the guard was given; see guards.h.
std::optional<Storage> lock_of_guard(const Candidate& candidate, const Recovery& recovery);

// The result of an inlined call, from keepers at its return statements. It is for exits
// that have the entry's stack frame.
std::optional<Storage> inlined_result(const Candidate& entry, const Recovery& recovery);

} // namespace probec
