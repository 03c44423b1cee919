// perf's way to give options: `-e 'script.c/max-stack=8,map:flags.value[0]=1/'`.
#pragma once

#include "commands/planning/options.h"
#include "commands/tracing/options.h"

namespace probec {

// Applies comma-separated `terms`, the text between the slashes, to `options`.
void apply_terms(std::string_view terms, TraceOptions& options);

// Moves the /TERMS/ of the script and the specs into `options`. A script or a named perf event that
// was given with -e is taken out of the specs.
void take_terms(ScriptOptions& script, TraceOptions& options);

// Splits at the commas that are outside brackets and terms.
std::vector<std::string> split_events(std::string_view list);
bool names_script(std::string_view event);

} // namespace probec
