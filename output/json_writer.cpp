#include "common/model/record.h"
#include "output/json.h"
#include "output/writer.h"

#include <fmt/format.h>

namespace probec {
namespace {

class JsonWriter final : public Writer {
public:
    void add(const Event& event) override {
        if (event.kind == Event::Kind::CallBegun)
            return;
        const Origin& origin = *event.origin;
        if (static_cast<int>(event.cpu) == PROBEC_NO_CPU)
            out +=
                fmt::format(R"({{"time":{},"cpu":null,"pid":null,"tid":null,"comm":)", event.time);
        else
            fmt::format_to(std::back_inserter(out),
                           R"({{"time":{},"cpu":{},"pid":{},"tid":{},"comm":)", event.time,
                           event.cpu, event.pid, event.tid);
        append_json(out, event.comm);
        out += R"(,"probe":)";
        append_json(out, origin.name);
        out += R"(,"site":)";
        append_json(out, optional_word(origin.site));
        out += R"(,"args":)";
        append_json(out, event.arguments);
        add_fields(event.details);
        add_fields(extras(event));
        out += "}\n";
    }

    void add(const Summary& summary) override {
        constexpr const char* kinds[] = {"globals", "map", "count", "histogram", "table"};
        Value::Elements rows;
        for (const Summary::Row& row : summary.rows)
            rows.push_back({Value::Members{{"key", row.key}, {"value", row.value}}});
        out += json_line({{"time", {summary.time}},
                          {"summary", word(kinds[static_cast<size_t>(summary.kind)])},
                          {"name", word(summary.name)},
                          {"rows", {std::move(rows)}}});
    }

private:
    void add_fields(const Value::Members& fields) {
        out += fields.empty() ? "" : ",";
        append_json_fields(out, fields);
    }

    // The fields that only some events have.
    static Value::Members extras(const Event& event) {
        Value::Elements truncated;
        Value::Members symbols;
        for (const NamedValue& argument : event.arguments) {
            bool cut = false;
            for_each_leaf(argument.value, [&](const Value& leaf) {
                if (const auto* text = std::get_if<Value::Text>(&leaf.is))
                    cut |= text->cut;
                const auto* pointer = std::get_if<Value::Pointer>(&leaf.is);
                if (pointer == nullptr || pointer->symbol.empty())
                    return;
                if (std::string key = fmt::format("{:#x}", pointer->address);
                    find_value(symbols, key) == nullptr)
                    symbols.push_back({std::move(key), word(pointer->symbol)});
            });
            if (cut)
                truncated.push_back(word(argument.name));
        }
        Value::Members fields;
        if (!truncated.empty())
            fields.push_back({"truncated", {std::move(truncated)}});
        if (!symbols.empty())
            fields.push_back({"symbols", {std::move(symbols)}});
        if (event.origin->doubt)
            fields.insert(fields.end(), {{"unsure", word(event.origin->doubt.text())},
                                         {"unsure_code", word(event.origin->doubt.name())}});
        if (event.in_interrupt)
            fields.push_back({"interrupt", {true}});
        if (event.stack)
            fields.push_back({"stack", stack_value(*event.stack)});
        return fields;
    }
};

} // namespace

std::unique_ptr<Writer> json_writer() {
    return std::make_unique<JsonWriter>();
}

} // namespace probec
