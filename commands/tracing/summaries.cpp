#include "commands/tracing/summaries.h"

#include "common/base/reader.h"
#include "loader/session/map_setup.h"
#include "probes/types/btf_types.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

using Row = Summary::Row;

bool is_zero(Bytes bytes) {
    return std::ranges::all_of(bytes, [](u8 byte) { return byte == 0; });
}

bool holds_data(const Map& map) {
    return map.is_per_cpu() || map.type == BPF_MAP_TYPE_HASH || map.type == BPF_MAP_TYPE_LRU_HASH ||
           map.type == BPF_MAP_TYPE_ARRAY || map.type == BPF_MAP_TYPE_LPM_TRIE;
}

// The BTF type `id`. If it is missing or has another size, a type that shows the bytes in hex.
ValueTypePtr type_for(BtfTypes* types, u32 id, u64 size) {
    if (const Type* type = types != nullptr && id != 0 ? types->type(id) : nullptr;
        type != nullptr && type->size == size)
        return value_type_of(*type);
    const u64 unit = std::min<u64>(size & -size, 8);
    auto number =
        std::make_shared<const ValueType>(ValueType{ValueType::Kind::Hex, "", unit, unit * 8});
    return unit == size ? number
                        : std::make_shared<const ValueType>(ValueType{
                              .kind = ValueType::Kind::Array, .size = size, .element = number});
}

Value per_cpu_value(const ValueType& type, Bytes all) {
    Value::Members cpus;
    u64 sum = 0;
    for (Reader reader(all, "a map"); !reader.done();) {
        const size_t cpu = reader.offset() / round_up(type.size, 8);
        const Bytes own = reader.take(round_up(type.size, 8)).first(type.size);
        if (is_zero(own))
            continue;
        cpus.push_back({fmt::format("cpu{}", cpu), copied_value(type, own)});
        sum += number_in(&cpus.back().value).value_or(0);
    }
    if (type.kind == ValueType::Kind::Integer && type.size <= 8)
        cpus.insert(cpus.begin(), {"sum", scalar_value(type, sum)});
    return {std::move(cpus)};
}

Summary summarise_map(const Map& map, BtfTypes* types) {
    const bool is_array = map.type == BPF_MAP_TYPE_ARRAY || map.type == BPF_MAP_TYPE_PERCPU_ARRAY;
    const ValueTypePtr key_type = type_for(types, map.key_type, map.key_size);
    const ValueTypePtr value_type = type_for(types, map.value_type, map.value_size);
    std::multimap<Rank, Row> sorted;
    for_each_entry(map, [&](Bytes key, Bytes value) {
        if (is_array && is_zero(value))
            return;
        Row row{is_array && map.key_type == 0 ? Value{Reader(key, "a map").number(key.size())}
                                              : copied_value(*key_type, key),
                map.is_per_cpu() ? per_cpu_value(*value_type, value)
                                 : copied_value(*value_type, value)};
        sorted.emplace(rank_of(row.key), std::move(row));
    });
    Summary summary{.kind = Summary::Kind::Map, .name = map.name};
    for (auto& [rank, row] : sorted)
        summary.rows.push_back(std::move(row));
    return summary;
}

void add_globals(Summary& globals, const Map& map, BtfTypes& types) {
    const btf_type* section = btf__type_by_id(types.raw(), map.value_type);
    if (section == nullptr || !btf_is_datasec(section))
        return;
    for_each_entry(map, [&](Bytes /*key*/, Bytes data) {
        for (const btf_var_secinfo& place :
             std::span(btf_var_secinfos(section), btf_vlen(section))) {
            const btf_type* variable = btf__type_by_id(types.raw(), place.type);
            if (place.size != 0 &&
                !std::string_view(btf__name_by_offset(types.raw(), variable->name_off))
                     .ends_with(".probec_warned"))
                globals.rows.push_back(
                    {word(btf__name_by_offset(types.raw(), variable->name_off)),
                     copied_value(*type_for(&types, variable->type, place.size),
                                  Reader(data, "a map").seek(place.offset).take(place.size))});
        }
    });
}

} // namespace

Rank rank_of(const Value& key) {
    const auto number = number_in(&key);
    const bool is_negative = number && std::holds_alternative<i64>(key.is) && *number >> 63 != 0;
    return std::tuple(!number, !is_negative, number.value_or(0), number ? "" : to_text(key));
}

std::vector<Row> histogram_rows(const std::map<i64, u64>& buckets) {
    std::vector<Row> rows;
    if (buckets.empty())
        return rows;
    for (i64 bucket = buckets.begin()->first; bucket <= buckets.rbegin()->first; bucket++) {
        const u64 least = bucket == 0 ? 0 : u64{1} << (std::abs(bucket) - 1);
        const u64 most = bucket == 0 ? 0 : bucket == -64 ? least : least + (least - 1);
        const auto found = buckets.find(bucket);
        rows.push_back(
            {{Value::Members{{"min", bucket < 0 ? Value{static_cast<i64>(-most)} : Value{least}},
                             {"max", bucket < 0 ? Value{static_cast<i64>(-least)} : Value{most}}}},
             {found != buckets.end() ? found->second : 0}});
    }
    return rows;
}

std::vector<Summary> summarise_script(const ScriptObject& script) {
    std::optional<BtfTypes> types;
    if (Btf raw = btf_from(script.types()))
        types.emplace(std::move(raw));
    std::vector<Summary> all{{.kind = Summary::Kind::Globals, .name = "globals"}};
    for (const Map& map : script.maps()) {
        if (map.holds_globals && types)
            add_globals(all[0], map, *types);
        else if (!map.holds_globals && holds_data(map) && !is_set_up_by_name(map.name))
            all.push_back(summarise_map(map, types ? &*types : nullptr));
    }
    if (all[0].rows.empty())
        all.erase(all.begin());
    return all;
}

} // namespace probec
