// Adds the hidden arguments of snoop and watch: pointers' targets, and re-reads at the return.
#pragma once

#include "probes/site_draft.h"

namespace probec {

struct Following {
    u32 depth = 0;            // how many levels of pointers to follow
    bool reads_again = false; // read the targets again at the function's return
};

// Makes `spec` read whole structs on entry, and follow pointers at each of its sites.
//
// The target of `a->b.p` is named "*a->b.p", and a re-read at the return has the prefix '@'.
// Pointers are followed breadth first, until the event is full.
void inspect(Spec& spec, Following following);

} // namespace probec
