#pragma once

#include "common/base/ints.h"

#include <linux/bpf.h>

#include <functional>
#include <string>

namespace probec {

// Describes a BPF map that is in the kernel. It does not own `fd`.
struct Map {
    std::string name;
    int fd = -1;
    u32 type = 0;
    u32 key_size = 0;
    u32 value_size = 0;
    u32 max_entries = 0;
    u32 key_type = 0; // BTF type ID in the script's BTF, or 0
    u32 value_type = 0;
    bool holds_globals = false;
    bool is_pinned = false;

    [[nodiscard]] bool is_per_cpu() const {
        return type == BPF_MAP_TYPE_PERCPU_ARRAY || type == BPF_MAP_TYPE_PERCPU_HASH ||
               type == BPF_MAP_TYPE_LRU_PERCPU_HASH;
    }
};

Map describe_map(std::string name, int fd);
u32 possible_cpus();

// For a per-CPU map, `value` holds every CPU's value, each padded to 8 bytes. BPF programs may
// change the map during the walk.
void for_each_entry(const Map& map, const std::function<void(Bytes key, Bytes value)>& visit);
// `key` and `value` must have the map's key_size and value_size.
void set_entry(const Map& map, const void* key, const void* value);

} // namespace probec
