#pragma once

#include "common/model/payload.h"
#include "prologue/assembler.h"

namespace probec {

// Writes a fetched payload to the kernel's trace buffer, as "name(a: 1, b: <unavailable>)". The
// formats are built behind the payload; the result is how many bytes the two take together.
u64 write_to_ftrace(Assembler& out, const std::string& name, const Site& site,
                    const PayloadLayout& layout);

} // namespace probec
