#pragma once

#include "common/base/error.h"
#include "probes/sites/function.h"

namespace probec {

// Checks that a source file is the one that was compiled. GCC records no checksum, but DWARF has
// the line and column of every statement and declaration, which another version fails to match.
//
// Returns the first line of `text` that does not fit. `files` are its line-table file numbers.
std::optional<u64> first_misfit(const Function& function, const std::vector<u32>& files,
                                const std::vector<std::string>& text);

Diagnostic misfit_diagnostic(const std::string& path, const std::string& function, u64 line);

} // namespace probec
