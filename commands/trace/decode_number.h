// Values of system calls that need no more than their own bytes.
#pragma once

#include "commands/trace/rules.h"
#include "output/value.h"

namespace probec {

// By a rule whose shape is no pointer's. `bits` is the whole register.
Value number_value(const Rule& rule, const ValueType& type, u64 bits);
// "RDONLY|CLOEXEC", with the bits that have no name in hex.
Value named_value(std::string_view set, const ValueType& type, u64 bits);
// Of an int.
Value named_value(std::string_view set, u64 bits);
Value signals_value(u64 mask);
Value socket_address_value(Bytes address);

} // namespace probec
