// Evaluates the condition of an #if, in which some names may be unknown.
#pragma once

#include "common/kernel/facts.h"
#include "probes/names/macro.h"

namespace probec {

Answer truth_of(Tokens condition, const MacroScope& macros,
                const std::function<Answer(std::string_view)>& is_defined);

} // namespace probec
