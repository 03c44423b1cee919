// The names that text output adds to numbers, as in "3264 (GFP_KERNEL)". JSON has only the number.
#pragma once

#include "output/value.h"

namespace probec {

// `plain` is the value of `bits`.
Value styled_value(const ValueType& type, u64 bits, Value plain);

// Of 4 or 16 bytes.
Value ip_address_value(Bytes bytes);

// Names each pointer in `value` that the kernel's IS_ERR() is true of.
void name_error_pointers(Value& value);

} // namespace probec
