// vmlinux.h. All of it is 100,000 lines, which take ten times as long to make and parse as the
// rest of a compilation. A script can reach only the types that it names, their members, and what
// lies behind the pointers that it names, so it is first given just those.
#pragma once

#include "common/kernel/btf.h"
#include "common/model/used_names.h"

namespace probec {

// With no `names`, every type.
std::string c_header_of(const btf* types, const UsedNames* names);

} // namespace probec
