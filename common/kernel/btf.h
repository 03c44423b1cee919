#pragma once

#include "common/base/fd.h"
#include "common/base/ints.h"

#include <bpf/btf.h>

#include <optional>
#include <string>

namespace probec {

using Btf = Handle<btf, btf__free>;
using SharedBtf = std::shared_ptr<btf>;

constexpr const char* boot_with_btf = "boot a kernel built with CONFIG_DEBUG_INFO_BTF";

bool has_kernel_btf();
// Whether a type, member or function has this name. Searches only the BTF string table, which is
// much faster than parsing the types. Returns nullopt without BTF.
std::optional<bool> btf_has_name(Bytes raw, std::string_view name);
std::optional<bool> kernel_btf_has_name(std::string_view name);

// Null without BTF. The kernel's BTF is parsed once; a module's is split BTF on top of `base`.
SharedBtf running_kernel_btf();
Btf running_module_btf(const std::string& module, btf* base);
Btf btf_from(Bytes raw);

// Skips typedefs and qualifiers.
const btf_type* btf_underlying(const btf* types, u32 id);
// The offset is in bytes. Anonymous structs and unions are searched too.
std::optional<u64> btf_member_offset(const btf* types, const char* structure,
                                     std::string_view member);

} // namespace probec
