#pragma once

#include "probes/sites/function.h"

namespace probec {

// An instruction that may write what a site's arguments read.
struct Store {
    std::string symbol;
    u64 offset = 0;
    RelativeAddress attach_at;
    Footprint written;
};

// The instructions that may write what `arguments` read, going by their displacements alone: those
// of `function`, or if it has none, those of the functions that it calls. It needs a decoder that
// reports stores.
std::vector<Store> stores_to(const std::vector<Argument>& arguments, const Function& function);

} // namespace probec
