// JSON output is always ASCII, so that traced data cannot inject terminal escape sequences.
#pragma once

#include "common/model/frame.h"
#include "output/value.h"

namespace probec {

// Bytes that are not UTF-8 become \xNN in the string.
void append_json(std::string& out, std::string_view text);
void append_json(std::string& out, const Value& value);
void append_json(std::string& out, const Value::Members& members);
// Appends an object's members without the surrounding braces.
void append_json_fields(std::string& out, const Value::Members& members);
std::string json_line(const Value::Members& members);

Value stack_value(const CallStack& stack);

} // namespace probec
