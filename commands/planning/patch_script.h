// A patch as a script.
#pragma once

#include "commands/planning/options.h"

namespace probec {

struct PatchScript {
    std::string source;                     // C, with a PROBE for each place that the patch adds to
    std::vector<std::string> clang_options; // that it needs
};

PatchScript script_for_patch(const std::string& name, std::string_view patch,
                             const ScriptOptions& options, Resolver& resolver);

} // namespace probec
