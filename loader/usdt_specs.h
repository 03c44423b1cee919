// Tells bpf_usdt_arg() of libbpf's usdt.bpf.h where each site's arguments are. It looks that up in
// a map of the script's, by the attach cookie.
#pragma once

#include "loader/bpf_object.h"
#include "prologue/plan.h"

namespace probec {

constexpr const char* usdt_specs_map = "__bpf_usdt_specs";

// A site's entry in that map. Its layout differs between versions of libbpf, so it is taken from
// `type`, the map's value type in the script's BTF.
std::vector<u8> usdt_spec(const Site& site, const btf* types, u32 type);

// Call it once the object is loaded, and its map has a slot for each of the plan's sites.
void fill_usdt_specs(const LibbpfObject& object, const Plan& plan);

} // namespace probec
