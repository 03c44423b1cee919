// Where a calling convention puts the parameters and the result of a prototype.
#pragma once

#include "probes/locations/storage.h"
#include "probes/types/btf_types.h"

namespace probec {

// Where each parameter is at a function's first instruction. `stack` is the stack's address space.
std::vector<Storage> parameter_storages(const Prototype& prototype, const Arch& arch, Space stack);

// Where the result is when the function returns.
Storage result_storage(const Type& type, const Arch& arch, Space stack);

} // namespace probec
