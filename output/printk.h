#pragma once

#include "common/base/ints.h"

#include <functional>
#include <string>

namespace probec {

// Returns the symbol at an address, or "".
using CodeNamer = std::function<std::string(u64)>;

// Formats the payload of a PROBEC_RECORD_PRINTK as the kernel would, without the last newline.
std::string format_printk(Bytes payload, const CodeNamer& namer = {});
// The same for a PROBEC_RECORD_PRINTF, but keeps the newline and escapes control characters in the
// arguments.
std::string format_printf(Bytes payload, const CodeNamer& namer = {});

} // namespace probec
