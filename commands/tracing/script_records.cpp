#include "commands/tracing/script_records.h"

#include "common/base/text.h"
#include "compiler/object/format.h"
#include "loader/script_object.h"
#include "output/decode.h"
#include "probes/types/btf_types.h"

#include <fmt/format.h>

namespace probec {
namespace {

std::vector<ValueTypePtr> carried_types(BtfTypes& types, const std::string& map) {
    std::vector<ValueTypePtr> found;
    for (u32 id = 1; id < btf__type_cnt(types.raw()); id++) {
        const btf_type* variable = btf__type_by_id(types.raw(), id);
        std::string_view name = btf__name_by_offset(types.raw(), variable->name_off);
        if (!btf_is_var(variable) || !name.starts_with(object_format::record_type_prefix))
            continue;
        name.remove_prefix(std::string_view(object_format::record_type_prefix).size());
        if (const Type* type = types.type(variable->type)->target;
            name.substr(name.find('_') + 1) == map && type != nullptr && type->size != 0)
            found.push_back(value_type_of(*type));
    }
    return found;
}

ValueTypePtr type_called(BtfTypes& types, const std::string& name) {
    for (const std::string& spelling : {name, "struct " + name})
        for (const Type* type : types.named(spelling))
            if (type->size != 0)
                return value_type_of(*type);
    return nullptr;
}

// A script may send only the used part of a char array at the struct's end.
std::optional<ValueType> cut_short(ValueType type, u64 size) {
    if (type.fields.empty() || type.fields.back().type->kind != ValueType::Kind::Characters ||
        size > type.size || size < type.fields.back().bit_offset / 8)
        return std::nullopt;
    ValueType text = *type.fields.back().type;
    text.size = std::min(text.size, size - (type.fields.back().bit_offset / 8));
    type.fields.back().type = std::make_shared<const ValueType>(std::move(text));
    type.size = size;
    return type;
}

Value::Members members_of(const ValueType& type, Bytes record) {
    Value value = copied_value(type, record.first(type.size));
    if (auto* members = std::get_if<Value::Members>(&value.is))
        return std::move(*members);
    return {{"value", std::move(value)}};
}

} // namespace

EventType parse_event_type(std::string_view text) {
    const size_t equals = text.find('=');
    return {std::string(trim(text.substr(0, equals == npos ? 0 : equals))),
            std::string(trim(text.substr(equals + 1)))};
}

ScriptRecords::ScriptRecords(const std::vector<Channel>& channels,
                             const std::vector<std::string>& named) {
    constexpr u64 perf_padding = 7;
    std::set<std::string> used;
    for (const Channel& channel : channels) {
        Decoder& decoder = decoders_.emplace_back(Decoder{{}, channel.is_ring ? 0 : perf_padding});
        Btf raw = btf_from(channel.script != nullptr ? channel.script->types() : Bytes{});
        if (!raw)
            continue;
        BtfTypes types(std::move(raw));
        for (const std::string& text : named)
            if (const auto [map, name] = parse_event_type(text);
                map.empty() || map == channel.map || map == channel.name)
                if (ValueTypePtr type = type_called(types, name)) {
                    decoder.types.push_back(std::move(type));
                    used.insert(text);
                }
        if (decoder.types.empty())
            decoder.types = carried_types(types, channel.map);
    }
    for (const std::string& text : named)
        if (!used.contains(text))
            fail(fmt::format("--event-type {}: no script has both this type and such a map", text),
                 "name a struct of the script's, after MAP= for one of its ring buffers or perf "
                 "event arrays");
}

Value::Members ScriptRecords::decode(u32 channel, Bytes record) const {
    const auto& [types, padding] = decoders_.at(channel);
    const auto fits = [&, most = padding](const ValueTypePtr& type) {
        return record.size() - type->size <= most;
    };
    if (std::ranges::count_if(types, fits) == 1)
        return members_of(**std::ranges::find_if(types, fits), record);
    if (types.size() == 1 && record.size() > types[0]->size) {
        Value::Members members = members_of(*types[0], record);
        members.push_back(
            {"rest", word(fmt::format("{:02x}", fmt::join(record.subspan(types[0]->size), "")))});
        return members;
    }
    // Padding is not cleared, so a record's last bytes can be trusted only as part of a string.
    if (const auto shorter = types.size() == 1 ? cut_short(*types[0], record.size()) : std::nullopt)
        return members_of(*shorter, record);
    return {decode_output(record)};
}

} // namespace probec
