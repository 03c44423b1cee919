// Parses printf formats, with the kernel's %p extensions, for both the compiler and the printer.
#pragma once

#include "common/base/ints.h"

#include <algorithm>
#include <cctype>
#include <vector>

namespace probec {

struct Conversion {
    std::string_view flags;
    std::string_view width;     // digits, or "*"
    std::string_view precision; // likewise, after its "."
    std::string_view length;
    std::string_view letters; // "d", or "pI4"

    [[nodiscard]] bool has(char flag) const { return flags.find(flag) != std::string_view::npos; }
    [[nodiscard]] bool takes_value() const { return letters != "%" && !letters.empty(); }
    // How many of the call's arguments it takes. The last of them is its value.
    [[nodiscard]] size_t arguments() const {
        return size_t{width == "*"} + (precision == ".*") + takes_value();
    }
    // How many more values the compiler puts after that, for a conversion that follows members.
    [[nodiscard]] size_t further_values() const {
        return letters == "pg" ? 1 : std::max<size_t>(path_depth(), 1) - 1;
    }
    // Whether bpf_printk, and objects of format version 2, can have this conversion.
    [[nodiscard]] bool is_basic() const {
        constexpr std::string_view basic[] = {"pK",  "px",  "pS",  "ps",  "pB", "pks",
                                              "pus", "pI4", "pi4", "pI6", "pi6"};
        return letters.size() <= 1 || std::ranges::count(basic, letters) != 0;
    }
    // Whether this is a kernel %p extension that probec does not support.
    [[nodiscard]] bool is_unknown_extension() const {
        return !is_basic() && letters != "pe" && !follows_members() && pointee_bytes() == 0;
    }
    [[nodiscard]] bool is_string() const {
        return letters == "s" || letters == "pks" || letters == "pus";
    }
    // How many components of a path %pd or %pD prints; 0 for other conversions.
    [[nodiscard]] size_t path_depth() const {
        if (!is("pd", "234") && !is("pD", "234"))
            return 0;
        return letters.size() == 2 ? 1 : static_cast<size_t>(letters[2] - '0');
    }
    // Whether it reads the kernel's structs, and so needs their layouts.
    [[nodiscard]] bool follows_members() const { return path_depth() != 0 || letters == "pg"; }
    [[nodiscard]] bool is_hex_dump() const { return is("ph", "CDN"); }
    // The size of what %pI4, %pM and the like point at, and for %ph the most; else 0.
    [[nodiscard]] u64 pointee_bytes() const {
        if (is("pI4", "hnbl") || is("pi4", "hnbl") || letters == "pGg")
            return 4;
        if (is("pM", "RF") || is("pm", "R"))
            return 6;
        if (is("pa", "pd") || letters == "pGp" || letters == "pGv")
            return 8;
        if (is("pI6", "c") || letters == "pi6" || is("pU", "bBlL"))
            return 16;
        if (is("pIS", "pc") || is("piS", "p"))
            return 28; // struct sockaddr_in6
        return is_hex_dump() ? 64 : 0;
    }
    // Whether the letters are `stem`, and then only some of `options`.
    [[nodiscard]] bool is(std::string_view stem, std::string_view options) const {
        return letters.starts_with(stem) &&
               letters.find_first_not_of(options, stem.size()) == std::string_view::npos;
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

inline std::vector<Conversion> conversions_of(std::string_view format) {
    std::vector<Conversion> all;
    for (size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%')) {
        format.remove_prefix(at + 1);
        all.push_back(take_conversion(format));
    }
    return all;
}

} // namespace probec
