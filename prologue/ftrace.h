#pragma once

#include "common/model/payload.h"
#include "prologue/assembler.h"

namespace probec {

// Emits code that writes the payload to the ftrace buffer, as "name(a: 1, b: <unavailable>)". The
// format strings are built after the payload; returns the combined size of both.
u64 write_to_ftrace(Assembler& out, const std::string& name, const Site& site,
                    const PayloadLayout& layout);

} // namespace probec
