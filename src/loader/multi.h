// kprobe-multi attaches one program to any number of function entries at the cost of one, and a hit
// costs less than a kprobe's.
//
// Its context is not quite a kprobe's: the program counter is past the call of ftrace, and from
// Linux 6.14 only the argument registers are saved. It also keeps a module from being unloaded. So
// it serves only the sites that cannot tell the difference.
#pragma once

#include "loader/bpf_object.h"
#include "model/site.h"

namespace probec {

bool kernel_has_multi();

// Whether any path through `body` may use what it is given in R1.
bool uses_context(const Body& body);

// For the program that runs on entry: the site's own, or what a return site saves there.
// `handler` may be null.
bool suits_multi(const Site& site, const Body* handler);

} // namespace probec
