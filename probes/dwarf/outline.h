// Skims a compilation unit for its top-level DW_TAG_subprogram DIEs.
//
// libdw spends most of a unit's walk stepping over types, with a locked hash lookup and a decoding
// of every attribute for each DIE. Here attribute sizes are summed once per abbreviation, and a
// byte search tells which functions are worth giving to libdw.
#pragma once

#include "probes/dwarf/debug_info.h"

namespace probec {

// The out-of-line functions of a C unit that may be, or may have inlined, a function whose name is
// at one of `names` (sorted offsets in .debug_info). Nullopt if the whole unit must be walked.
std::optional<std::vector<Die>> functions_using(const DebugInfo& debug, Die unit,
                                                const std::vector<u64>& names);

} // namespace probec
