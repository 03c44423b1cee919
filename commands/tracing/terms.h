// perf's way to give options: `-e 'script.c/max-stack=8,map:flags.value[0]=1/'`.
#pragma once

#include "commands/planning/options.h"
#include "commands/tracing/options.h"

namespace probec {

// `terms` are what stands between the slashes.
void apply_terms(std::string_view terms, TraceOptions& options);

// Takes the terms off the script's name and the specs, and takes a script and perf's named events
// out of the specs.
void take_terms(ScriptOptions& script, TraceOptions& options);

// Splits at the commas that are outside brackets and terms.
std::vector<std::string> split_events(std::string_view list);
bool names_script(std::string_view event);

} // namespace probec
