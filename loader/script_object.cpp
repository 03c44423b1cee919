#include "loader/script_object.h"

#include "common/base/file.h"
#include "common/kernel/btf.h"
#include "loader/environment.h"
#include "loader/usdt_specs.h"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include "loader/attach/attach_plan.h"
#include <algorithm>

namespace probec {
namespace {

bool holds_maps(u32 type) {
    return type == BPF_MAP_TYPE_ARRAY_OF_MAPS || type == BPF_MAP_TYPE_HASH_OF_MAPS;
}

// A perf event array needs a slot for each CPU, and the script may be compiled for fewer CPUs.
u32 capacity_for(u32 type, u32 declared) {
    return type == BPF_MAP_TYPE_PERF_EVENT_ARRAY ? std::max(declared, possible_cpus()) : declared;
}

Fd reuse_pinned(const LegacyMap& wanted, const std::string& path) {
    Fd fd(path.empty() ? -1 : bpf_obj_get(path.c_str()));
    if (!fd)
        return fd;
    const Map found = describe_map(wanted.name, fd.get());
    if (std::tuple(found.type, found.key_size, found.value_size, found.max_entries) !=
        std::tuple(wanted.type, wanted.key_size, wanted.value_size,
                   capacity_for(wanted.type, wanted.max_entries)))
        fail(fmt::format("the map pinned at '{}' is not the one that the script defines", path),
             "remove it, or pin to another directory");
    return fd;
}

Fd create(const LegacyMap& wanted, int inner_map) {
    bpf_map_create_opts options{};
    options.sz = sizeof options;
    options.map_flags = wanted.flags;
    options.numa_node = (wanted.flags & BPF_F_NUMA_NODE) != 0 ? wanted.numa_node : 0;
    options.inner_map_fd = static_cast<u32>(inner_map);
    Fd fd(bpf_map_create(static_cast<bpf_map_type>(wanted.type), wanted.name.c_str(),
                         wanted.key_size, wanted.value_size,
                         capacity_for(wanted.type, wanted.max_entries), &options));
    if (!fd) {
        const std::string hint = hint_for_refusal(-fd.get(), current_permissions());
        fail(fmt::format("cannot create the map '{}': {}", wanted.name, errno_text(-fd.get())),
             hint.empty() ? "check its type, sizes and capacity" : hint);
    }
    return fd;
}

// perf's bpf_map() macro records the key and value types in BTF, as struct ____btf_map_NAME.
void add_carried_types(Map& map, const btf* types) {
    const std::string carrier = "____btf_map_" + map.name;
    const int id =
        types != nullptr ? btf__find_by_name_kind(types, carrier.c_str(), BTF_KIND_STRUCT) : -1;
    const btf_type* pair = id > 0 ? btf__type_by_id(types, static_cast<u32>(id)) : nullptr;
    if (pair == nullptr || btf_vlen(pair) != 2)
        return;
    map.key_type = btf_members(pair)[0].type;
    map.value_type = btf_members(pair)[1].type;
}

} // namespace

ScriptObject::ScriptObject(const BpfObject& object, const Plan& plan,
                           const std::string& pin_directory, const std::vector<Setting>& settings)
    : source_(object), pins_(pin_directory),
      bytes_(with_legacy_maps_renamed(object.name, object.bytes)), object_(object.name, bytes_) {
    prepare_programs(plan);
    for (const Setting& setting : settings)
        if (apply_setting(object_, setting))
            settings_used_.insert(setting.name);
    if (bpf_map* specs = object_.map(usdt_specs_map))
        bpf_map__set_max_entries(specs, static_cast<u32>(plan.sites.size() + 1));
    const auto unpinned = prepare_maps();
    require_map_sizes(object_);
    object_.load();
    fill_usdt_specs(object_, plan);
    for (const auto& [map, path] : unpinned)
        pins_.plan(bpf_map__fd(map), path);
    list_maps();
    for (Map& map : maps_)
        map.is_pinned |= std::ranges::any_of(
            unpinned, [&](const auto& one) { return bpf_map__fd(one.first) == map.fd; });
    create_legacy_maps(object.legacy_maps);
}

void ScriptObject::prepare_programs(const Plan& plan) {
    for (const Handler& handler : source_.handlers)
        if (bpf_program* program = object_.program(handler.name.c_str()))
            bpf_program__set_autoload(
                program, std::ranges::any_of(plan.probes, [&](const PlannedProbe& probe) {
                    return probe.object == &source_ && probe.handler == handler.name;
                }));
    for (size_t i = 0; i < plan.sites.size(); i++) {
        const PlannedSite& planned = plan.sites[i];
        const std::string& handler = plan.probes[planned.probe].handler;
        if (plan.probes[planned.probe].object == &source_ &&
            (i == 0 || plan.sites[i - 1].probe != planned.probe)) {
            const Mechanism& mechanism = plain_mechanism(planned.site);
            object_.keep(handler, mechanism.program_type, mechanism.attach_type,
                         planned.site.trigger.name);
        }
    }
}

// Tells libbpf to reuse the maps that are already pinned. Returns the maps that are still to pin.
std::vector<std::pair<bpf_map*, std::string>> ScriptObject::prepare_maps() {
    std::vector<std::pair<bpf_map*, std::string>> unpinned;
    for (bpf_map* map = nullptr; (map = bpf_object__next_map(object_.handle(), map)) != nullptr;) {
        if (bpf_map__is_internal(map))
            continue;
        bpf_map__set_max_entries(map, capacity_for(bpf_map__type(map), bpf_map__max_entries(map)));
        const std::string path = pins_.path_of(bpf_map__name(map), bpf_map__pin_path(map));
        const bool exists = access(path.c_str(), F_OK) == 0;
        bpf_map__set_pin_path(map, exists ? path.c_str() : nullptr);
        if (!exists && !path.empty())
            unpinned.emplace_back(map, path);
    }
    return unpinned;
}

void ScriptObject::list_maps() {
    for (bpf_map* map = nullptr; (map = bpf_object__next_map(object_.handle(), map)) != nullptr;) {
        const bool is_data = bpf_map__is_internal(map);
        if (bpf_map__fd(map) < 0 || map == object_.map(legacy_maps_section) ||
            (is_data && (bpf_map__map_flags(map) & BPF_F_RDONLY_PROG) != 0))
            continue;
        Map& listed = maps_.emplace_back(describe_map(bpf_map__name(map), bpf_map__fd(map)));
        listed.key_type = bpf_map__btf_key_type_id(map);
        listed.value_type = bpf_map__btf_value_type_id(map);
        listed.holds_globals = is_data;
        listed.is_pinned = bpf_map__pin_path(map) != nullptr;
    }
}

void ScriptObject::create_legacy_maps(const std::vector<LegacyMap>& definitions) {
    if (definitions.empty())
        return;
    legacy_maps_.resize(definitions.size());
    std::map<u64, int> by_offset;
    for (const bool outer : {false, true})
        for (size_t i = 0; i < definitions.size(); i++) {
            const LegacyMap& wanted = definitions[i];
            if (holds_maps(wanted.type) != outer)
                continue;
            const int inner = !outer ? 0
                              : wanted.inner_map < definitions.size()
                                  ? legacy_maps_[wanted.inner_map].get()
                                  : -1;
            const std::string path = pins_.path_of(wanted.name, nullptr);
            Fd& fd = legacy_maps_[i] = reuse_pinned(wanted, path);
            if (!fd) {
                fd = create(wanted, inner);
                if (!path.empty())
                    pins_.plan(fd.get(), path);
            }
            add_carried_types(maps_.emplace_back(describe_map(wanted.name, fd.get())),
                              bpf_object__btf(object_.handle()));
            maps_.back().is_pinned = !path.empty();
            by_offset[wanted.offset] = fd.get();
        }
    object_.relocate_legacy_maps(bpf_map__fd(object_.map(legacy_maps_section)), by_offset);
}

std::string prefix_of(const ScriptObject& script, const std::deque<ScriptObject>& scripts) {
    const auto stem_of = [](const ScriptObject& one) {
        const std::string_view file = base_name(one.source().name);
        return std::string(file.substr(0, file.find('.')));
    };
    if (scripts.size() == 1)
        return "";
    return (std::ranges::count(scripts, stem_of(script), stem_of) == 1 ? stem_of(script)
                                                                       : script.source().name) +
           '.';
}

const Map* ScriptObject::map(std::string_view name) const {
    const auto found = std::ranges::find(maps_, name, &Map::name);
    return found != maps_.end() ? &*found : nullptr;
}

Bytes ScriptObject::types() const {
    const btf* own = bpf_object__btf(object_.handle());
    u32 size = 0;
    const void* raw = own != nullptr ? btf__raw_data(own, &size) : nullptr;
    return {static_cast<const u8*>(raw), size};
}

} // namespace probec
