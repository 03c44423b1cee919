#include "events/printk.h"

#include "base/reader.h"
#include "base/text.h"
#include "model/record.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr const char* unavailable = "<unavailable>";

struct Conversion {
    std::string_view flags;
    size_t width = 0;
    bool is_long = false;
    std::string_view letters; // "d", or "pI4"

    [[nodiscard]] bool has(char flag) const { return flags.find(flag) != npos; }
};

// `format` is just past the '%', and is left just past the conversion.
Conversion take_conversion(std::string_view& format) {
    constexpr u64 widest = 4096;
    const auto take = [&](size_t size) {
        const std::string_view taken = format.substr(0, size);
        format.remove_prefix(taken.size());
        return taken;
    };
    Conversion conversion{take(format.find_first_not_of("0+- #"))};
    conversion.width = std::min(
        parse_number(take(format.find_first_not_of("0123456789")), 10).value_or(0), widest);
    conversion.is_long = !take(format.find_first_not_of('l')).empty();
    size_t letters = 1;
    for (const std::string_view known :
         {"pK", "px", "pS", "ps", "pB", "pks", "pus", "pI4", "pi4", "pI6", "pi6"})
        if (format.starts_with(known))
            letters = known.size();
    conversion.letters = take(letters);
    return conversion;
}

std::string address_text(std::string_view letters, const probec_printk_argument& argument) {
    const Bytes bytes = bytes_of({argument.pointee, letters[2] == '4' ? size_t{4} : size_t{16}});
    const bool plain = letters[1] == 'i';
    std::string text;
    for (size_t i = 0; i < bytes.size(); i++) {
        if (bytes.size() == 4)
            text += fmt::format("{}{:0{}}", i != 0 ? "." : "", bytes[i], plain ? 3 : 1);
        else
            text += fmt::format("{}{:02x}", i != 0 && i % 2 == 0 && !plain ? ":" : "", bytes[i]);
    }
    return text;
}

std::string number_text(const Conversion& conversion, u64 value) {
    const char letter = conversion.letters[0];
    const bool is_signed = letter == 'd' || letter == 'i';
    value = extend_bits(value, conversion.is_long ? 64 : 32, is_signed);
    std::string sign;
    if (is_signed && static_cast<i64>(value) < 0) {
        sign = "-";
        value = -value;
    } else if (is_signed && (conversion.has('+') || conversion.has(' '))) {
        sign = conversion.has('+') ? "+" : " ";
    } else if (letter == 'x' && conversion.has('#')) {
        sign = "0x";
    }
    const size_t digits =
        conversion.has('0') && !conversion.has('-') && conversion.width > sign.size()
            ? conversion.width - sign.size()
            : 1;
    switch (letter) {
    case 'x': return fmt::format("{}{:0{}x}", sign, value, digits);
    case 'X': return fmt::format("{}{:0{}X}", sign, value, digits);
    case 'o': return fmt::format("{}{:0{}o}", sign, value, digits);
    default: return fmt::format("{}{:0{}}", sign, value, digits);
    }
}

std::string converted(const Conversion& conversion, const probec_printk_argument& argument) {
    const std::string_view letters = conversion.letters;
    if ((letters == "s" || letters.size() == 3) && argument.status < 0)
        return unavailable;
    if (letters == "s" || (letters.size() == 3 && letters[2] == 's')) {
        const size_t size = strnlen(argument.pointee, sizeof argument.pointee);
        return std::string(argument.pointee, size) +
               (size + 1 >= sizeof argument.pointee ? "..." : "");
    }
    if (letters.size() == 3)
        return address_text(letters, argument);
    if (letters.starts_with('p'))
        return fmt::format("{:#x}", argument.value);
    if (letters == "c")
        return {static_cast<char>(argument.value)};
    if (letters.find_first_of("diuxXo") == 0)
        return number_text(conversion, argument.value);
    return fmt::format("<unknown conversion %{}>", letters);
}

} // namespace

std::string format_printk(Bytes payload) {
    Reader reader(payload, "an event");
    const auto head = reader.read<probec_printk>();
    std::string_view format = text_of(reader.take(head.format_bytes));
    format = format.substr(0, format.find('\0'));
    if (format.ends_with('\n'))
        format.remove_suffix(1);

    std::string out;
    u32 used = 0;
    for (size_t at = format.find('%'); at != npos; at = format.find('%')) {
        out += format.substr(0, at);
        format.remove_prefix(at + 1);
        const Conversion conversion = take_conversion(format);
        std::string text = "%";
        if (conversion.letters != "%" && !conversion.letters.empty())
            text = used++ < head.count
                       ? converted(conversion, reader.read<probec_printk_argument>())
                       : unavailable;
        const std::string padding(conversion.width - std::min(conversion.width, text.size()), ' ');
        out += conversion.has('-') ? text + padding : padding + text;
    }
    return out += format;
}

} // namespace probec
