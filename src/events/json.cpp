#include "events/json.h"

#include "base/text.h"
#include "events/event.h"

#include <fmt/core.h>

#include <cmath>

namespace probec {
namespace {

struct JsonMaker {
    Json operator()(Value::Unavailable /*unused*/) const { return nullptr; }
    Json operator()(Value::Hex hex) const { return hex.bits; }
    Json operator()(const Value::Word& word) const { return word.text; }
    Json operator()(const Value::Text& text) const { return valid_utf8(text.bytes); }
    // JSON's null would say that the value is unavailable.
    Json operator()(double number) const {
        return std::isfinite(number) ? Json(number) : Json(fmt::format("{}", number));
    }
    Json operator()(auto number) const { return number; }

    Json operator()(const Value::Elements& elements) const {
        Json array = Json::array();
        for (const Value& element : elements)
            array.push_back(std::visit(*this, element.is));
        return array;
    }

    Json operator()(const Value::Members& members) const {
        Json object = Json::object();
        for (const NamedValue& member : members)
            object[member.name] = std::visit(*this, member.value.is);
        return object;
    }
};

} // namespace

std::string json_line(const Json& object) {
    return object.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

Json optional_text(std::string_view text) {
    return text.empty() ? Json() : Json(text);
}

void append_json(std::string& out, const Event& event) {
    const probec_record& header = event.header;
    Json line;
    line["time"] = header.time;
    line["cpu"] = header.cpu;
    line["pid"] = header.pid;
    line["tid"] = header.tid;
    line["comm"] = valid_utf8(event.comm());
    line["probe"] = event.probe;
    line["site"] = optional_text(event.site != nullptr ? site_name(*event.site) : "");
    line["args"] = JsonMaker()(event.arguments);
    for (const NamedValue& argument : event.arguments)
        if (const auto* text = std::get_if<Value::Text>(&argument.value.is);
            text != nullptr && text->cut)
            line["truncated"].push_back(argument.name);
    if (event.site != nullptr && !event.site->doubt.empty())
        line["unsure"] = event.site->doubt;
    if (header.context == PROBEC_IN_INTERRUPT)
        line["interrupt"] = true;
    out += json_line(line);
}

} // namespace probec
