// The parts of an expression that have no expression within them.
#pragma once

#include "probes/spec/cursor.h"
#include "probes/spec/spec.h"

namespace probec {

// A number or a character, with its type in C.
ArgumentSpec parse_constant(Cursor& cursor);

// The same for one token of C. Nothing if it is not an integer.
std::optional<ArgumentSpec> literal_of(std::string_view token);

std::string parse_string(Cursor& cursor);

// As in "const struct file *". Nothing, and no move, if no word is next.
std::optional<TypeName> parse_type_name(Cursor& cursor);

// Whether `type` cannot also be the name of a variable.
bool is_surely_a_type(const TypeName& type);

// What follows the colon of a suffix such as :u32.
Format parse_format(Cursor& cursor);

} // namespace probec
