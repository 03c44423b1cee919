#pragma once

#include "common/model/value_type.h"

#include <functional>

namespace probec {

// What formatting needs to know of the kernel. Any of it may be unset.
struct MessageNames {
    std::function<std::string(u64)> code; // the symbol at an address, or ""
    std::function<const std::vector<Enumerator>&(const std::string& table)> flags;
    std::string function; // __func__
};

// Formats the payload of a PROBEC_RECORD_PRINTK as the kernel would, without the last newline.
std::string format_printk(Bytes payload, const MessageNames& names = {});

// The same for a PROBEC_RECORD_PRINTF, but keeps the newline and escapes control characters in the
// arguments.
std::string format_printf(Bytes payload, const MessageNames& names = {});

// These take a PROBEC_RECORD_MESSAGE, which is like one or the other by its flags.
u64 message_flags(Bytes payload);
std::string format_site_message(Bytes payload, const MessageNames& names = {});

} // namespace probec
