// JSON is written by hand: building a library's tree for each event would dominate printing time.

#include "output/json.h"

#include "common/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace probec {
namespace {

// Consumes one character of `text`, which must be valid UTF-8, and appends its JSON escape.
void append_escape(std::string& out, std::string_view& text) {
    const auto [size, point] = first_character(text);
    if (const size_t known = std::string_view("\"\\\b\f\n\r\t").find(text[0]);
        known != std::string_view::npos)
        out += {'\\', "\"\\bfnrt"[known]};
    else if (point > 0xffff)
        out += fmt::format("\\u{:04x}\\u{:04x}", 0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff));
    else
        out += fmt::format("\\u{:04x}", point);
    text.remove_prefix(size);
}

struct JsonMaker {
    std::string& out;

    void operator()(Value::Unavailable /*unused*/) const { out += "null"; }
    void operator()(bool truth) const { out += truth ? "true" : "false"; }
    void operator()(i64 number) const { out += fmt::format_int(number).c_str(); }
    void operator()(u64 number) const { out += fmt::format_int(number).c_str(); }
    void operator()(Value::Hex hex) const { (*this)(hex.bits); }
    void operator()(const Value::Word& name) const { append_json(out, name.text); }
    void operator()(const Value::Text& text) const { append_json(out, text.bytes); }
    void operator()(const Value::Formatted& value) const { append_json(out, value.plain.front()); }
    void operator()(const Value::Members& members) const { append_json(out, members); }
    void operator()(const Value::Pointer& pointer) const {
        fmt::format_to(std::back_inserter(out), "\"{:#x}\"", pointer.address);
    }

    // NaN and infinity become strings, because null means that a value is unavailable.
    void operator()(double number) const {
        const std::string digits = fmt::format("{}", number);
        if (!std::isfinite(number))
            append_json(out, digits);
        else
            out += digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "");
    }

    void operator()(const Value::Elements& elements) const {
        out += '[';
        for (const Value& element : elements) {
            out += &element == elements.data() ? "" : ",";
            append_json(out, element);
        }
        out += ']';
    }
};

} // namespace

void append_json(std::string& out, std::string_view text) {
    out += '"';
    if (std::ranges::all_of(text, is_plain)) {
        out += text;
    } else {
        const std::string valid = valid_utf8(text);
        for (std::string_view rest = valid; !rest.empty();) {
            const std::string_view plain(rest.begin(), std::ranges::find_if_not(rest, is_plain));
            out += plain;
            rest.remove_prefix(plain.size());
            if (!rest.empty())
                append_escape(out, rest);
        }
    }
    out += '"';
}

void append_json(std::string& out, const Value& value) {
    std::visit(JsonMaker{out}, value.is);
}

void append_json_fields(std::string& out, const Value::Members& members) {
    for (const NamedValue& member : members) {
        out += &member == members.data() ? "" : ",";
        append_json(out, member.name);
        out += ':';
        append_json(out, member.value);
    }
}

void append_json(std::string& out, const Value::Members& members) {
    out += '{';
    append_json_fields(out, members);
    out += '}';
}

std::string json_line(const Value::Members& members) {
    std::string line;
    append_json(line, members);
    return line + '\n';
}

Value stack_value(const CallStack& stack) {
    Value::Elements frames;
    for (const StackFrame& frame : stack)
        frames.push_back({Value::Members{
            {"address", {Value::Pointer{frame.address}}},
            {"symbol", optional_word(frame.symbol)},
            {"offset", frame.symbol.empty() || frame.inlined ? Value{} : Value{frame.offset}},
            {"object", optional_word(frame.object)},
            {"file", optional_word(frame.file)},
            {"line", frame.line != 0 ? Value{frame.line} : Value{}},
            {"inlined", {frame.inlined}},
            {"kernel", {frame.in_kernel}}}});
    return {std::move(frames)};
}

} // namespace probec
