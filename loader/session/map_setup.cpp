#include "loader/session/map_setup.h"

#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace probec {
namespace {

constexpr const char* stdout_map = "__bpf_stdout__";
constexpr const char* filter_map = "pids_filtered";

std::vector<u32> slots_of(const Map& map, const MapTerm& term) {
    std::vector<u32> slots;
    for (const Range& range :
         term.indexes.empty() ? std::vector{Range{0, map.max_entries}} : term.indexes) {
        if (range.end > map.max_entries)
            fail(fmt::format("{}: index {} is outside the map", term.text, range.end - 1),
                 fmt::format("it has {}", counted(map.max_entries, "slot")));
        for (u64 index = range.begin; index < range.end; index++)
            slots.push_back(static_cast<u32>(index));
    }
    return slots;
}

void set_values(const Map& map, const MapTerm& term) {
    const u64 bits = u64{map.value_size} * 8;
    if (map.type != BPF_MAP_TYPE_ARRAY || bits > 64 || !std::has_single_bit(bits))
        fail(fmt::format("{}: '{}' is not an array of numbers", term.text, map.name),
             "'.value' takes a BPF_MAP_TYPE_ARRAY whose values have 1, 2, 4 or 8 bytes");
    if (extend_bits(term.value, bits, false) != term.value &&
        extend_bits(term.value, bits, true) != term.value)
        fail(fmt::format("{}: the value does not fit in {} bits", term.text, bits),
             "give a smaller one, or widen the map's values");
    for (const u32 index : slots_of(map, term))
        set_entry(map, &index, &term.value);
}

void apply(const MapTerm& term, const ScriptObject* script, const MapSetup& setup,
           PerfBuffers& perf_buffers) {
    const Map* map = script != nullptr ? script->map(term.map) : nullptr;
    if (map == nullptr) {
        std::vector<std::string> names;
        for (const Map& other : script != nullptr ? script->maps() : std::vector<Map>{})
            if (!other.holds_globals)
                names.push_back(other.name);
        fail(fmt::format("{}: there is no map '{}'", term.text, term.map),
             names.empty() ? "define it in a script" : "the script has " + join_some(names, 10));
    }
    if (term.event.empty()) {
        set_values(*map, term);
        return;
    }
    if (map->type != BPF_MAP_TYPE_PERF_EVENT_ARRAY)
        fail(fmt::format("{}: '{}' does not hold events", term.text, map->name),
             "'.event' takes a BPF_MAP_TYPE_PERF_EVENT_ARRAY");
    const auto named = setup.event_names.find(term.event);
    perf_buffers.connect(*map, slots_of(*map, term),
                         named != setup.event_names.end() ? named->second : term.event,
                         {term.event});
}

void set_up_by_name(const ScriptObject& script, const MapSetup& setup, PerfBuffers& perf_buffers) {
    for (const char* name : {stdout_map, augmented_syscalls_map})
        if (script.map(name) != nullptr &&
            std::ranges::count(setup.terms, name, &MapTerm::map) == 0)
            apply({.text = name, .map = name, .event = name}, &script,
                  {.event_names = {{name, "bpf-output"}}}, perf_buffers);
    const Map* filter = script.map(filter_map);
    if (filter == nullptr)
        return;
    if (filter->key_size != sizeof(int) || filter->is_per_cpu() || filter->value_size > sizeof(u64))
        fail(fmt::format("'{}' is not a set of PIDs", filter_map),
             fmt::format("define it with pid_filter({}), or rename it", filter_map));
    const u64 present = 1;
    for (const int pid : setup.filtered_pids)
        set_entry(*filter, &pid, &present);
}

bool is_left_to_probec(const Map& map, const ScriptObject& script, const MapSetup& setup) {
    return !map.is_pinned &&
           (map.type == BPF_MAP_TYPE_RINGBUF ||
            (map.type == BPF_MAP_TYPE_PERF_EVENT_ARRAY && script.source().uses_perf_output &&
             map.name != stdout_map && map.name != augmented_syscalls_map &&
             std::ranges::count(setup.terms, map.name, &MapTerm::map) == 0));
}

} // namespace

bool is_set_up_by_name(std::string_view map) {
    return map == filter_map || map == "syscalls" || map == "augmented_args_tmp" ||
           map.starts_with("__bpf_usdt_");
}

std::vector<ScriptRing> set_up_maps(const std::deque<ScriptObject>& scripts, const MapSetup& setup,
                                    PerfBuffers& perf_buffers) {
    for (const MapTerm& term : setup.terms) {
        const auto owner = std::ranges::find_if(
            scripts, [&](const ScriptObject& script) { return script.map(term.map) != nullptr; });
        apply(term,
              owner != scripts.end() ? &*owner
              : scripts.empty()      ? nullptr
                                     : &scripts[0],
              setup, perf_buffers);
    }
    std::vector<ScriptRing> rings;
    for (const ScriptObject& script : scripts) {
        set_up_by_name(script, setup, perf_buffers);
        for (const Map& map : script.maps()) {
            if (!is_left_to_probec(map, script, setup))
                continue;
            const Channel channel{prefix_of(script, scripts) + map.name, &script, map.name,
                                  map.type == BPF_MAP_TYPE_RINGBUF};
            if (channel.is_ring)
                rings.push_back({Ring(map.fd, map.max_entries), perf_buffers.index_of(channel)});
            else
                perf_buffers.connect(map, slots_of(map, {}), "bpf-output", channel);
        }
    }
    return rings;
}

} // namespace probec
