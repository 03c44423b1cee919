#pragma once

#include "base/fd.h"
#include "base/ints.h"

#include <bpf/btf.h>

#include <optional>
#include <string>

namespace probec {

using Btf = Handle<btf, btf__free>;

bool has_kernel_btf();
// Whether a type, member or function of the running kernel has this name; nothing without BTF.
// It is much quicker than parsing the types.
std::optional<bool> kernel_btf_has_name(std::string_view name);
// These are null where there is no BTF to be had. A module's extends the kernel's `base`.
Btf running_kernel_btf();
Btf running_module_btf(const std::string& module, btf* base);
Btf btf_from(Bytes raw);

// Past typedefs and qualifiers.
const btf_type* btf_underlying(const btf* types, u32 id);
// In bytes, also for a member of an anonymous member.
std::optional<u64> btf_member_offset(const btf* types, const char* structure,
                                     std::string_view member);

} // namespace probec
