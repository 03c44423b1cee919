#pragma once

#include "model/value_type.h"

#include <variant>

namespace probec {

struct NamedValue;

// An argument's value, ready to be written as text or JSON.
struct Value {
    struct Unavailable {};
    struct Hex { // a number that reads best in hex
        u64 bits = 0;
    };
    struct Word { // a pointer, an enumerator, or a number too wide for JSON
        std::string text;
    };
    struct Text {
        std::string bytes;
        bool cut = false;
    };
    using Elements = std::vector<Value>;
    using Members = std::vector<NamedValue>;

    std::variant<Unavailable, i64, u64, bool, double, Hex, Word, Text, Elements, Members> is;
};

struct NamedValue {
    std::string name;
    Value value;
};

// From the word that a prologue stored.
Value scalar_value(const ValueType& type, u64 word);
// From a copy of the object.
Value copied_value(const ValueType& type, Bytes bytes);

void append_text(std::string& out, const Value& value);
void append_text(std::string& out, const Value::Members& members);

} // namespace probec
