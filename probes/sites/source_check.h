#pragma once

#include "common/base/error.h"
#include "probes/sites/function.h"

namespace probec {

// GCC records no checksum of a source file. But the debug info has the line and column of every
// statement and declaration, and another version of a function fails to have them all in place.
//
// Gives the first line of `text` that does not fit. `files` are the unit's numbers for the file.
std::optional<u64> first_misfit(const Function& function, const std::vector<u32>& files,
                                const std::vector<std::string>& text);

Diagnostic misfit_diagnostic(const std::string& path, const std::string& function, u64 line);

} // namespace probec
