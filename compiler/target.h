#pragma once

#include "compiler/compiler.h"
#include "compiler/options.h"

namespace probec {

// A request that lacks only its source. `path` is the kernel's image, or empty for the running one.
// This does not load Clang.
CompileRequest request_for_target(const std::string& path, bool is_program,
                                  const CompilerOptions& options);

} // namespace probec
