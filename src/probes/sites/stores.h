#pragma once

#include "probes/sites/function.h"

namespace probec {

// The instructions that may write what `arguments` read, going by their displacements alone: those
// of `function`, or if it has none, those of the functions that it calls. Only x86-64's are found.
std::vector<Store> stores_to(const std::vector<Argument>& arguments, const Function& function);

} // namespace probec
