#include "loader/map.h"

#include "common/base/error.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>

#include <set>

namespace probec {

Map describe_map(std::string name, int fd) {
    bpf_map_info info{};
    u32 size = sizeof info;
    if (bpf_obj_get_info_by_fd(fd, &info, &size) != 0)
        fail_errno(fmt::format("cannot ask the kernel about the map '{}'", name), "try again");
    return {std::move(name), fd, info.type, info.key_size, info.value_size, info.max_entries};
}

u32 possible_cpus() {
    const int count = libbpf_num_possible_cpus();
    if (count <= 0)
        fail("cannot count the CPUs", "mount sysfs on /sys");
    return static_cast<u32>(count);
}

void for_each_entry(const Map& map, const std::function<void(Bytes key, Bytes value)>& visit) {
    std::vector<u8> key(map.key_size);
    std::vector<u8> value(map.is_per_cpu() ? round_up(map.value_size, 8) * possible_cpus()
                                           : map.value_size);
    // BPF_MAP_GET_NEXT_KEY restarts a hash map's walk if the current key is deleted, hence `seen`.
    const bool is_array = map.type == BPF_MAP_TYPE_ARRAY || map.type == BPF_MAP_TYPE_PERCPU_ARRAY;
    std::set<std::vector<u8>> seen;
    for (u64 steps = 0; steps < u64{map.max_entries} * 4; steps++) {
        if (bpf_map_get_next_key(map.fd, steps != 0 ? key.data() : nullptr, key.data()) != 0) {
            if (is_shortage(errno))
                fail_errno(fmt::format("cannot read the map '{}'", map.name), "free some memory");
            return;
        }
        if ((is_array || seen.insert(key).second) &&
            bpf_map_lookup_elem(map.fd, key.data(), value.data()) == 0)
            visit(key, value);
    }
}

void set_entry(const Map& map, const void* key, const void* value) {
    if (bpf_map_update_elem(map.fd, key, value, BPF_ANY) != 0)
        fail_errno(fmt::format("cannot fill in the map '{}'", map.name),
                   "check its type and its capacity");
}

} // namespace probec
