// Finds the parts of a struct that GCC describes in a place that has them on only some paths.
//
// A scalar keeps a location past a join of the control flow only if every path has it there. A
// struct that GCC has not split into scalars keeps those of any path. It also stays described in
// a register that the code changes in place, as when it extracts a bitfield.
#pragma once

#include "probes/locations/storage.h"
#include "probes/sites/function.h"

namespace probec {

// `storage`, which DWARF gives for the variable at `position`, without such parts.
Storage without_lost_parts(const Function& function, Position position, Die variable,
                           Storage storage);

} // namespace probec
