// What the commonest ioctl() requests point at.
#pragma once

#include "commands/trace/rules.h"
#include "output/value.h"

namespace probec {

// Enough for each of them. It is copied for every request, on entry and on exit.
constexpr u64 ioctl_data_bytes = 16;

bool has_ioctl_data(const CallValues& values);
// Unavailable for the bytes from the side of the call that the request does not use.
Value ioctl_data_value(const CallValues& values, Bytes bytes, bool on_exit);

} // namespace probec
