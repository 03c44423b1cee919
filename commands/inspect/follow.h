// The further arguments that snoop and watch need: what pointers point at, and second readings.
#pragma once

#include "probes/site_draft.h"

namespace probec {

struct Following {
    u32 depth = 0;            // pointers are followed so many times
    bool reads_again = false; // what they point at, at the return
};

// Makes `spec` read whole structs on entry, and follow pointers at each of its sites.
//
// What `a->b.p` points at is named "*a->b.p", and a reading at the return has an '@' before its
// name. Nearer pointers come first, for as long as an event has room.
void inspect(Spec& spec, Following following);

} // namespace probec
