#include "events/decode.h"

#include "base/reader.h"
#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace probec {

Event event_from(const probec_record& header, Event::Kind kind, const Origin& origin) {
    return {kind,
            header.time,
            header.cpu,
            header.pid,
            header.tid,
            header.context == PROBEC_IN_INTERRUPT,
            {header.comm, strnlen(header.comm, sizeof header.comm)},
            &origin};
}

Value::Members decode_arguments(Bytes payload, const Site& site, const PayloadLayout& layout,
                                bool with_hidden) {
    Value::Members arguments;
    arguments.reserve(site.arguments.size());
    Reader reader(payload, "an event");
    for (size_t i = 0; i < site.arguments.size(); i++) {
        if (site.arguments[i].hidden && !with_hidden)
            continue;
        const ValueType& type = *site.arguments[i].type;
        Value& value = arguments.emplace_back(NamedValue{site.arguments[i].name}).value;
        if ((reader.seek(i / 8).byte() >> i % 8 & 1) != 0)
            continue;
        value = type.is_copied()
                    ? copied_value(type, reader.seek(layout.copy_at[i]).take(type.size))
                    : scalar_value(type, reader.seek(layout.word_at(i)).read<u64>());
    }
    return arguments;
}

NamedValue decode_output(Bytes data) {
    // The kernel pads with up to seven bytes, which it does not clear.
    const std::string_view all = text_of(data);
    const std::string_view text = all.substr(0, all.find('\0'));
    const auto is_text = [](char c) { return static_cast<u8>(c) >= ' ' || is_space(c); };
    if (text.size() > 1 && text.size() < all.size() && all.size() - text.size() <= 8 &&
        std::ranges::all_of(text, is_text) && valid_utf8(text) == text)
        return {"text", {Value::Text{std::string(text)}}};
    return {"hex", {Value::Word{fmt::format("{:02x}", fmt::join(data, ""))}}};
}

std::string site_name(const Site& site) {
    if (site.hook.kind != Hook::Kind::Address)
        return site.hook.name;
    const bool in_module = site.target->kind == Target::Kind::Module;
    return fmt::format("{}{}{}+{}", in_module ? site.target->name : "", in_module ? ":" : "",
                       site.symbol, site.offset);
}

} // namespace probec
