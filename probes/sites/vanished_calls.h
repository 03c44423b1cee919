// Finds the calls of a function that are in the source, and of which the debug info has no trace.
//
// The optimiser removes a call without side effects if its result is known, unused or already at
// hand, and with it all the calls that it makes in turn. No probe can see those, so the user is
// told.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

// `file` declares the function. The candidates are all skipped. Only calls in that file and in the
// unit's .c files are found, and only if the source is on this machine.
void find_vanished_calls(Image& image, const Unit& unit, const std::string& name,
                         const std::string& file,
                         const std::function<void(const Candidate&)>& visit);

} // namespace probec
