// Legacy map definitions (struct bpf_map_def in SEC("maps")), which libbpf 1.0 and later refuse.
//
// The section is renamed to a global data section, so libbpf relocates each use of such a map as an
// address in that data. The loader creates the maps, and replaces those addresses with map fds.
#pragma once

#include "common/elf/symbols.h"

namespace probec {

constexpr const char* legacy_maps_section = ".data.maps";

struct LegacyMap {
    std::string name;
    u64 offset = 0; // in the section
    u32 type = 0;
    u32 key_size = 0;
    u32 value_size = 0;
    u32 max_entries = 0;
    u32 flags = 0;
    u32 inner_map = 0; // the inner map's index among the definitions
    u32 numa_node = 0;
};

// `symbols` must be sorted by address.
std::vector<LegacyMap> read_legacy_maps(ElfFile& file, const std::vector<Symbol>& symbols);
std::vector<u8> with_legacy_maps_renamed(const std::string& name, std::vector<u8> bytes);

} // namespace probec
