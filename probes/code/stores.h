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

// The stores that may write what `arguments` read, judged by displacement alone. They are those in
// `function` or, if it has none, in its direct callees. The Arch's decoder must report stores.
std::vector<Store> stores_to(const std::vector<Argument>& arguments, const Function& function);

} // namespace probec
