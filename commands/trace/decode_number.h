// Formats system call values that need only their own bytes: numbers, flags and sockaddrs.
#pragma once

#include "commands/trace/rules.h"
#include "output/value.h"

namespace probec {

// Formats by a rule whose Shape is not a pointer's. `bits` is the whole register.
Value number_value(const Rule& rule, const ValueType& type, u64 bits);
// "RDONLY|CLOEXEC", with the bits that have no name in hex.
Value named_value(std::string_view set, const ValueType& type, u64 bits);
// As above, for an int.
Value named_value(std::string_view set, u64 bits);
Value signals_value(u64 mask);
Value socket_address_value(Bytes address);

} // namespace probec
