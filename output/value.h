#pragma once

#include "common/model/value_type.h"

#include <optional>
#include <variant>

namespace probec {

struct NamedValue;

// An argument's value, ready to be written as text or JSON.
struct Value {
    struct Unavailable {};
    struct Hex { // a number that reads best in hex
        u64 bits = 0;
    };
    struct Word { // an enumerator, a set of flags, or a number too wide for JSON
        std::string text;
    };
    struct Text {
        std::string bytes;
        bool cut = false;
    };
    struct Pointer {
        u64 address = 0;
        std::string symbol;
        bool to_code = false; // so a symbol is worth looking for
    };
    using Elements = std::vector<Value>;
    using Members = std::vector<NamedValue>;
    struct Formatted { // a value with a custom text form, such as a mode in octal
        std::string text;
        Elements plain; // one element: the underlying value, which JSON shows
    };

    std::variant<Unavailable, i64, u64, bool, double, Hex, Word, Text, Pointer, Elements, Members,
                 Formatted>
        is;
};

struct NamedValue {
    std::string name;
    Value value;
};

inline Value word(std::string text) {
    return {Value::Word{std::move(text)}};
}

// Unavailable for an empty string.
inline Value optional_word(std::string text) {
    return text.empty() ? Value{} : word(std::move(text));
}

inline Value formatted(std::string text, Value plain) {
    Value::Formatted made{std::move(text)};
    made.plain.push_back(std::move(plain));
    return {std::move(made)};
}

inline bool is_available(const Value& value) {
    return !std::holds_alternative<Value::Unavailable>(value.is);
}

// Removes the members that are zero or empty, at every depth.
void drop_zeros(Value::Members& members);

// Null if there is no such member.
const Value* find_value(const Value::Members& members, std::string_view name);
// The members of a struct, or of the struct behind a followed pointer. Null for anything else,
// including a followed pointer to a scalar, which keeps the scalar in the member "*".
const Value::Members* struct_members(const Value& value);
// The bits of an integer or a pointer. `value` may be null.
std::optional<u64> number_in(const Value* value);
// The first member's text, if it has any.
std::string_view message_of(const Value::Members& members);

template <typename MaybeConstValue, typename Visit>
void for_each_leaf(MaybeConstValue& value, const Visit& visit) {
    if (auto* elements = std::get_if<Value::Elements>(&value.is))
        for (auto& element : *elements)
            for_each_leaf(element, visit);
    else if (auto* members = std::get_if<Value::Members>(&value.is))
        for (auto& member : *members)
            for_each_leaf(member.value, visit);
    else if (auto* outer = std::get_if<Value::Formatted>(&value.is))
        for_each_leaf(outer->plain.front(), visit);
    else
        visit(value);
}

// Decodes a scalar from its 64-bit word in the payload.
Value scalar_value(const ValueType& type, u64 bits);
// Decodes a value from a copy of its bytes.
Value copied_value(const ValueType& type, Bytes bytes);

std::string to_text(const Value& value);
void append_text(std::string& out, const Value& value);
void append_text(std::string& out, const Value::Members& members);

} // namespace probec
