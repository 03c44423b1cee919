// Generates vmlinux.h from BTF. The full header has 100,000 lines, and takes ten times as long to
// generate and parse as the rest of a compilation. So with `names` it has only what the script can
// reach: the types that it names, their members, and the targets of the pointers that it names.
// With null `names` it has every type.
#pragma once

#include "common/kernel/btf.h"
#include "common/model/used_names.h"

namespace probec {

std::string c_header_of(const btf* types, const UsedNames* names);

// Weak declarations of those of `names` that BTF marks as kfuncs, as bpftool adds them to
// vmlinux.h.
std::string kfunc_declarations(const btf* types, const std::set<std::string>& names);

} // namespace probec
