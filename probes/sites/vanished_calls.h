// Finds the calls of a function that are in the source, and of which the debug info has no trace.
//
// The optimiser removes a call without side effects if its result is known, unused or already at
// hand, and with it all the calls that it makes in turn. Such a call gets a stand-in where it can,
// and otherwise a skipped candidate, so that the user is told.
#pragma once

#include "probes/sites/candidate.h"

namespace probec {

class KernelNames;

// `subprogram` is the function's DIE. Without `names`, the candidates are all skipped. This needs
// the source to be on this machine.
void find_vanished_calls(Image& image, const Unit& unit, Die subprogram, KernelNames* names,
                         const std::function<void(const Candidate&)>& visit);

// For a probe that cannot use a stand-in, such as one of a line inside the call.
Candidate as_skipped_call(Candidate call);

} // namespace probec
