// The functions of a unit, without their insides.
//
// Most of the time that libdw takes to walk a unit goes into stepping over types, with a locked
// hash lookup and a decoding of every attribute for each. Here the sizes are summed once for each
// abbreviation, and bytes are searched to tell which functions are worth giving to libdw.
#pragma once

#include "probes/dwarf/debug_info.h"

namespace probec {

// The out-of-line functions of a C unit that may be, or hold a copy of, a function whose name is
// at one of `names`, which are sorted offsets in .debug_info. Nothing if that cannot be told.
std::optional<std::vector<Die>> functions_using(const DebugInfo& debug, Die unit,
                                                const std::vector<u64>& names);

} // namespace probec
