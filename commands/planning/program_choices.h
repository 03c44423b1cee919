// Applies --only, --skip and --attach to a script's programs.
#pragma once

#include "commands/planning/script.h"

namespace probec {

// The handlers that are to run. One that --attach names is there once for each point.
std::vector<Handler> chosen_handlers(const BpfObject& object, const ProgramChoices& choices);

// Fails for a choice that names no program of any script, or if none is left to run.
void check_choices(const ProgramChoices& choices, const std::vector<const Script*>& scripts);

} // namespace probec
