// An index of the names in all of a kernel's modules, so that a misspelt function is not looked for
// in each. It is made when it is first needed, and cached for as long as no module's file changes.
#pragma once

#include "probes/elf/module_files.h"

namespace probec {

// False only if no module has a name that matches `pattern`, in its DWARF or as a function's
// symbol.
bool some_module_may_name(const ModuleFiles& files, const std::string& pattern);

} // namespace probec
