// Parses printf formats, with the kernel's %p extensions, for both the compiler and the printer.
#pragma once

#include "common/base/ints.h"

#include <algorithm>
#include <cctype>

namespace probec {

struct Conversion {
    std::string_view flags;
    std::string_view width;     // digits, or "*"
    std::string_view precision; // likewise, after its "."
    std::string_view length;
    std::string_view letters; // "d", or "pI4"

    [[nodiscard]] bool has(char flag) const { return flags.find(flag) != std::string_view::npos; }
    [[nodiscard]] bool takes_value() const { return letters != "%" && !letters.empty(); }
    // Whether this is a kernel %p extension that probec does not support.
    [[nodiscard]] bool is_unknown_extension() const {
        constexpr std::string_view known[] = {"pK",  "px",  "pS",  "ps",  "pB", "pks",
                                              "pus", "pI4", "pi4", "pI6", "pi6"};
        return letters.size() > 1 && std::ranges::count(known, letters) == 0;
    }
    [[nodiscard]] bool is_string() const {
        return letters == "s" || letters == "pks" || letters == "pus";
    }
    // The size of the IP address that %pI4, %pI6 and the like point at; 0 for other conversions.
    [[nodiscard]] u64 address_bytes() const {
        return letters == "pI4" || letters == "pi4"   ? 4
               : letters == "pI6" || letters == "pi6" ? 16
                                                      : 0;
    }
};

// `format` starts just after the '%', and is advanced past the conversion.
inline Conversion take_conversion(std::string_view& format) {
    const auto take = [&](size_t size) {
        const std::string_view taken = format.substr(0, size);
        format.remove_prefix(taken.size());
        return taken;
    };
    const auto number_ends = [&](size_t from) {
        return format.substr(from).starts_with('*') ? from + 1
                                                    : format.find_first_not_of("0123456789", from);
    };
    Conversion conversion;
    conversion.flags = take(format.find_first_not_of("0+- #"));
    conversion.width = take(number_ends(0));
    conversion.precision = take(format.starts_with('.') ? number_ends(1) : 0);
    conversion.length = take(format.find_first_not_of("hlzjt"));
    // As in the kernel, all the letters and digits after %p belong to it.
    const auto is_alphanumeric = [](char c) { return std::isalnum(static_cast<u8>(c)) != 0; };
    conversion.letters =
        take(format.starts_with('p')
                 ? static_cast<size_t>(std::ranges::find_if_not(format, is_alphanumeric) -
                                       format.begin())
                 : 1);
    return conversion;
}

} // namespace probec
