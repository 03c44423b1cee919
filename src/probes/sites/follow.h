// The further arguments that snoop and watch need: what pointers point at, and second readings.
#pragma once

#include "model/site.h"
#include "probes/spec/spec.h"
#include "probes/value/type.h"

namespace probec {

// Gives an argument, and sets its source type if it has one.
using Locate = std::function<Argument(const ArgumentSpec&, const Type*&)>;

struct Followed {
    size_t origin = 0; // the position of the argument that it comes from
    Argument argument;
};

// What `a->b.p` points at is named "*a->b.p", and a reading at the return has an '@' before its
// name. Nearer pointers come first, for as long as there is room; `is_complete` says if there was.
std::vector<Followed> follow(const std::vector<ArgumentSpec>& arguments,
                             const Inspection& inspection, const Locate& locate, bool& is_complete);

} // namespace probec
