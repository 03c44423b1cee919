#pragma once

#include "base/ints.h"

#include <string>

namespace probec {

// Formats the payload of a PROBEC_RECORD_PRINTK as the kernel would, without the last newline.
std::string format_printk(Bytes payload);

} // namespace probec
