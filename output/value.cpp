#include "output/value.h"

#include "common/base/reader.h"
#include "common/base/text.h"

#include <fmt/format.h>

#include "output/styles.h"
#include <algorithm>
#include <bit>
#include <charconv>

namespace probec {
namespace {

__extension__ using u128 = unsigned __int128;

Value wide_value(const ValueType& type, Bytes bytes) {
    if (type.kind == ValueType::Kind::Integer && bytes.size() == sizeof(u128)) {
        const auto bits = Reader(bytes, "an event").read<u128>();
        const bool negative = type.is_signed && bits >> 127 != 0;
        return {Value::Word{fmt::format("{}{}", negative ? "-" : "", negative ? -bits : bits)}};
    }
    std::string digits = "0x";
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte)
        digits += fmt::format("{:02x}", *byte);
    return {Value::Word{std::move(digits)}};
}

Value field_value(const Field& field, Bytes whole) {
    Reader reader(whole, "an event");
    reader.seek(field.bit_offset / 8);
    if (field.bit_size == 0)
        return copied_value(*field.type, reader.take(field.type->size));
    u128 bits = 0;
    const Bytes span =
        reader.take(std::min<u64>((field.bit_offset % 8 + field.bit_size + 7) / 8, 16));
    std::memcpy(&bits, span.data(), span.size());
    return scalar_value(*field.type, extend_bits(static_cast<u64>(bits >> field.bit_offset % 8),
                                                 field.bit_size, field.type->is_signed));
}

// As Rust writes it: None, Some(5) or Move {x: 1, y: 2}.
Value variant_value(const ValueType& type, Bytes bytes) {
    auto chosen = type.enumerators.end();
    if (const Field* tag = type.fields.empty() ? nullptr : &type.fields.back();
        tag != nullptr && tag->name.empty()) {
        const u64 bits = std::min<u64>(tag->type->size, sizeof(u64)) * 8;
        const u64 value = Reader(bytes, "an event").seek(tag->bit_offset / 8).number(bits / 8);
        chosen = std::ranges::find(type.enumerators, value, [&](const Enumerator& one) {
            return extend_bits(one.value, bits, false);
        });
    }
    const auto field = std::ranges::find_if(type.fields, [&](const Field& one) {
        return chosen != type.enumerators.end()
                   ? one.name == chosen->name
                   : !one.name.empty() &&
                         std::ranges::count(type.enumerators, one.name, &Enumerator::name) == 0;
    });
    if (field == type.fields.end())
        return {}; // it has no valid value yet
    Value inner = field_value(*field, bytes);
    const Value::Members* members = std::get_if<Value::Members>(&inner.is);
    if (members != nullptr && members->empty())
        return word(field->name);
    std::string text = ' ' + to_text(inner);
    if (members != nullptr && members->front().name == "__0") {
        std::vector<std::string> parts;
        for (const NamedValue& member : *members)
            parts.push_back(to_text(member.value));
        text = '(' + join(parts, ", ") + ')';
    }
    return formatted(field->name + text, {Value::Members{{field->name, std::move(inner)}}});
}

// A last element "..." stands for those that were not copied.
Value counted_value(const ValueType& type, Bytes bytes) {
    Reader reader(bytes, "an event");
    const u64 count = reader.read<u64>();
    Value::Elements elements;
    while (elements.size() < count && type.element->size != 0 &&
           reader.left() >= type.element->size)
        elements.push_back(copied_value(*type.element, reader.take(type.element->size)));
    if (elements.size() < count)
        elements.push_back(word("..."));
    return {std::move(elements)};
}

// The members of an anonymous member count as the struct's own, as in C.
Value struct_value(const ValueType& type, Bytes bytes) {
    Value::Members members;
    for (const Field& field : type.fields) {
        Value value = field_value(field, bytes);
        if (auto* inner = std::get_if<Value::Members>(&value.is);
            inner != nullptr && field.name.empty())
            std::ranges::move(*inner, std::back_inserter(members));
        else
            members.push_back({field.name, std::move(value)});
    }
    return {std::move(members)};
}

// Converts through decimal text, so that 0.1f prints as 0.1 and not as 0.10000000149011612.
double widened(float value) {
    const std::string digits = fmt::format("{}", value);
    double result = value;
    std::from_chars(digits.data(), digits.data() + digits.size(), result);
    return result;
}

Value plain_scalar(const ValueType& type, u64 bits) {
    switch (type.kind) {
    case ValueType::Kind::Pointer: return {Value::Pointer{bits, "", type.points_to_code}};
    case ValueType::Kind::Hex: return {Value::Hex{extend_bits(bits, type.bits, false)}};
    case ValueType::Kind::Float:
        if (type.size == sizeof(float))
            return {widened(std::bit_cast<float>(static_cast<u32>(bits)))};
        return type.size == sizeof(double) ? Value{std::bit_cast<double>(bits)}
                                           : Value{Value::Hex{bits}};
    case ValueType::Kind::Bool:
        if (bits <= 1)
            return {bits != 0};
        break;
    case ValueType::Kind::Enum:
        if (const auto named = std::ranges::find(type.enumerators, bits, &Enumerator::value);
            named != type.enumerators.end())
            return {Value::Word{named->name}};
        break;
    default: break;
    }
    return type.is_signed ? Value{static_cast<i64>(bits)} : Value{bits};
}

struct TextMaker {
    std::string& out;

    void operator()(Value::Unavailable /*unused*/) const { out += "<unavailable>"; }
    void operator()(Value::Hex hex) const {
        out += "0x";
        append_number(out, hex.bits, 16);
    }
    void operator()(const Value::Word& name) const { append_printable(out, name.text); }
    void operator()(const Value::Pointer& pointer) const {
        if (pointer.symbol.empty())
            (*this)(Value::Hex{pointer.address});
        else
            append_printable(out, pointer.symbol);
    }
    void operator()(const Value::Formatted& value) const { append_printable(out, value.text); }
    void operator()(i64 number) const { append_number(out, number); }
    void operator()(u64 number) const { append_number(out, number); }
    void operator()(const Value::Text& text) const {
        out += probec::quoted(text.bytes) + (text.cut ? "..." : "");
    }
    void operator()(auto number) const { fmt::format_to(std::back_inserter(out), "{}", number); }

    void operator()(const Value::Elements& elements) const {
        out += '[';
        for (const Value& element : elements) {
            out += &element == elements.data() ? "" : ", ";
            append_text(out, element);
        }
        out += ']';
    }

    void operator()(const Value::Members& members) const {
        out += '{';
        append_text(out, members);
        out += '}';
    }
};

} // namespace

Value scalar_value(const ValueType& type, u64 bits) {
    return type.style == ValueType::Style::Plain
               ? plain_scalar(type, bits)
               : styled_value(type, bits, plain_scalar(type, bits));
}

Value copied_value(const ValueType& type, Bytes bytes) {
    const std::string_view text = text_of(bytes).substr(
        0, type.shows_tail ? text_of(bytes).find_last_not_of('\0') + 1 : text_of(bytes).find('\0'));
    switch (type.kind) {
    case ValueType::Kind::String: {
        const bool cut = text.size() + 1 >= bytes.size();
        return {Value::Text{std::string(text.substr(0, bytes.size() - 2)), cut}};
    }
    case ValueType::Kind::Characters: return {Value::Text{std::string(text)}};
    case ValueType::Kind::Struct:
        return type.style == ValueType::Style::Variants ? variant_value(type, bytes)
                                                        : struct_value(type, bytes);
    case ValueType::Kind::Array: {
        if (type.style == ValueType::Style::Counted)
            return counted_value(type, bytes);
        if (type.style == ValueType::Style::Ip && (bytes.size() == 4 || bytes.size() == 16))
            return ip_address_value(bytes);
        Value::Elements elements;
        for (Reader reader(bytes, "an event"); type.element->size != 0 && !reader.done();)
            elements.push_back(copied_value(*type.element, reader.take(type.element->size)));
        return {std::move(elements)};
    }
    default:
        if (bytes.size() > 8)
            return wide_value(type, bytes);
        return scalar_value(type, extend_bits(Reader(bytes, "an event").number(bytes.size()),
                                              bytes.size() * 8, type.is_signed));
    }
}

void drop_zeros(Value::Members& members) {
    std::erase_if(members, [](NamedValue& member) {
        if (auto* inner = std::get_if<Value::Members>(&member.value.is))
            drop_zeros(*inner);
        bool is_zero = true;
        for_each_leaf(member.value, [&](const Value& leaf) {
            const std::string text = to_text(leaf);
            is_zero &= text == "0" || text == "0x0" || text == "false" || text == "\"\"";
        });
        return is_zero && member.name != "*"; // keep a followed pointer's scalar, even if zero
    });
}

const Value* find_value(const Value::Members& members, std::string_view name) {
    const auto found = std::ranges::find(members, name, &NamedValue::name);
    return found != members.end() ? &found->value : nullptr;
}

const Value::Members* struct_members(const Value& value) {
    const auto* members = std::get_if<Value::Members>(&value.is);
    return members != nullptr && find_value(*members, "*") == nullptr ? members : nullptr;
}

std::optional<u64> number_in(const Value* value) {
    if (value == nullptr)
        return std::nullopt;
    if (const auto* named = std::get_if<Value::Formatted>(&value->is))
        return number_in(named->plain.data());
    if (const auto* number = std::get_if<i64>(&value->is))
        return static_cast<u64>(*number);
    if (const auto* hex = std::get_if<Value::Hex>(&value->is))
        return hex->bits;
    if (const auto* pointer = std::get_if<Value::Pointer>(&value->is))
        return pointer->address;
    const auto* number = std::get_if<u64>(&value->is);
    return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::string_view message_of(const Value::Members& members) {
    const auto* text = members.empty() ? nullptr : std::get_if<Value::Text>(&members[0].value.is);
    return text != nullptr ? std::string_view(text->bytes) : "";
}

std::string to_text(const Value& value) {
    std::string text;
    append_text(text, value);
    return text;
}

void append_text(std::string& out, const Value& value) {
    std::visit(TextMaker{out}, value.is);
}

void append_text(std::string& out, const Value::Members& members) {
    for (const NamedValue& member : members) {
        if (&member != members.data())
            (out += ',') += ' ';
        append_printable(out, member.name);
        (out += ':') += ' ';
        append_text(out, member.value);
    }
}

} // namespace probec
