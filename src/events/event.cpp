#include "events/event.h"

#include "base/reader.h"
#include "base/text.h"
#include "events/printk.h"

#include <fmt/core.h>

namespace probec {

std::string_view Event::comm() const {
    return {header.comm, strnlen(header.comm, sizeof header.comm)};
}

Event decode_hit(const probec_record& header, Bytes payload, std::string_view probe,
                 const Site& site, const PayloadLayout& layout) {
    Event event{header, probe, &site};
    event.arguments.reserve(site.arguments.size());
    Reader reader(payload, "an event");
    for (size_t i = 0; i < site.arguments.size(); i++) {
        const ValueType& type = *site.arguments[i].type;
        Value& value = event.arguments.emplace_back(NamedValue{site.arguments[i].name}).value;
        if ((reader.seek(i / 8).byte() >> i % 8 & 1) != 0)
            continue;
        value = type.is_copied()
                    ? copied_value(type, reader.seek(layout.copy_at[i]).take(type.size))
                    : scalar_value(type, reader.seek(layout.word_at(i)).read<u64>());
    }
    return event;
}

Event decode_printk(const probec_record& header, Bytes payload) {
    return {header, "printk", nullptr, {{"message", {Value::Text{format_printk(payload)}}}}};
}

void append_text(std::string& out, const Event& event, u64 epoch) {
    const double milliseconds =
        static_cast<double>(static_cast<i64>(event.header.time - epoch)) / 1e6;
    fmt::format_to(std::back_inserter(out), "{:10.3f} {}/{} ", milliseconds,
                   printable(event.comm()), event.header.tid);
    if (event.site == nullptr) {
        out += printable(std::get<Value::Text>(event.arguments[0].value.is).bytes);
    } else {
        out += printable(event.probe);
        out += '(';
        append_text(out, event.arguments);
        out += event.site->doubt.empty() ? ")" : ") [unsure]";
    }
    out += event.header.context == PROBEC_IN_INTERRUPT ? " [interrupt]\n" : "\n";
}

std::string site_name(const Site& site) {
    const bool in_module = site.target->kind == Target::Kind::Module;
    return fmt::format("{}{}{}+{}", in_module ? site.target->name : "", in_module ? ":" : "",
                       site.symbol, site.offset);
}

} // namespace probec
