// printk's %p extensions that print the bytes behind the pointer.
#pragma once

#include "common/model/format.h"
#include "output/printk.h"

namespace probec {

// `bytes` has the conversion's pointee_bytes(), or for %ph as many as it prints.
std::string pointee_text(const Conversion& conversion, Bytes bytes, const MessageNames& names);

// As in "GFP_KERNEL|__GFP_ZERO". Each name takes its bits, in order, and any rest is in hex.
std::string flags_text(u64 value, const std::vector<Enumerator>& names);

} // namespace probec
