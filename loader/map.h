#pragma once

#include "common/base/ints.h"

#include <linux/bpf.h>

#include <functional>
#include <string>

namespace probec {

// A map that is in the kernel. Someone else owns its descriptor.
struct Map {
    std::string name;
    int fd = -1;
    u32 type = 0;
    u32 key_size = 0;
    u32 value_size = 0;
    u32 max_entries = 0;
    u32 key_type = 0; // in the script's BTF, or 0
    u32 value_type = 0;
    bool holds_globals = false;

    [[nodiscard]] bool is_per_cpu() const {
        return type == BPF_MAP_TYPE_PERCPU_ARRAY || type == BPF_MAP_TYPE_PERCPU_HASH ||
               type == BPF_MAP_TYPE_LRU_PERCPU_HASH;
    }
};

Map describe_map(std::string name, int fd);
u32 possible_cpus();

// A per-CPU map's value has each CPU's, rounded up to 8 bytes. Entries may change meanwhile.
void for_each_entry(const Map& map, const std::function<void(Bytes key, Bytes value)>& visit);
// The key has the map's size, and so has the value.
void set_entry(const Map& map, const void* key, const void* value);

} // namespace probec
