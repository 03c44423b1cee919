#include "output/decode.h"

#include "common/base/reader.h"
#include "common/base/text.h"

#include <fmt/format.h>

#include "output/styles.h"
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

Value decode_argument(Bytes payload, const Site& site, const PayloadLayout& layout, size_t index) {
    Reader reader(payload, "an event");
    const ValueType& type = *site.arguments[index].type;
    if ((reader.seek(index / 8).byte() >> index % 8 & 1) != 0)
        return {};
    Value value = type.is_copied()
                      ? copied_value(type, reader.seek(layout.copy_at[index]).take(type.size))
                      : scalar_value(type, reader.seek(layout.word_at(index)).read<u64>());
    // A system call's tracepoint has the program's pointers, and -1 is a common one.
    if ((type.kind == ValueType::Kind::Pointer ? type.style == ValueType::Style::Plain
                                               : type.kind == ValueType::Kind::Struct) &&
        site.target->kind != Target::Kind::Program && !site.trigger.name.starts_with("syscalls:"))
        name_error_pointers(value);
    return value;
}

Value::Members decode_arguments(Bytes payload, const Site& site, const PayloadLayout& layout) {
    Value::Members arguments;
    arguments.reserve(site.arguments.size());
    for (size_t i = 0; i < site.arguments.size(); i++)
        if (!site.arguments[i].hidden)
            arguments.emplace_back(site.arguments[i].name,
                                   decode_argument(payload, site, layout, i));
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
    if (!site.trigger.has_address())
        return site.trigger.name;
    const bool in_module = site.target->kind == Target::Kind::Module;
    return fmt::format("{}{}{}+{}", in_module ? site.target->name : "", in_module ? ":" : "",
                       site.symbol, site.offset);
}

} // namespace probec
