// The names of errno values, including kernel-internal ones such as ERESTARTSYS.
#pragma once

#include "common/base/ints.h"

#include <optional>
#include <string>

namespace probec {

constexpr i64 highest_errno = 4095;

// "ENOENT", or the number where it has no name.
std::string errno_name(u64 number);
std::string errno_description(u64 number);
std::optional<u64> errno_number(std::string_view name);

} // namespace probec
