#include "output/printk.h"

#include "common/base/reader.h"
#include "common/base/text.h"
#include "common/model/format.h"
#include "common/model/record.h"

#include <fmt/core.h>

namespace probec {
namespace {

constexpr const char* unavailable = "<unavailable>";

std::string address_text(const Conversion& conversion, const probec_printk_argument& argument) {
    const Bytes bytes = bytes_of({argument.pointee, conversion.address_bytes()});
    const bool plain = conversion.letters[1] == 'i';
    std::string text;
    for (size_t i = 0; i < bytes.size(); i++) {
        if (bytes.size() == 4)
            text += fmt::format("{}{:0{}}", i != 0 ? "." : "", bytes[i], plain ? 3 : 1);
        else
            text += fmt::format("{}{:02x}", i != 0 && i % 2 == 0 && !plain ? ":" : "", bytes[i]);
    }
    return text;
}

// A conversion with its width and precision resolved, including any given as "*".
struct Shape {
    Conversion conversion;
    size_t width = 0;
    bool to_the_left = false;
    std::optional<size_t> precision;
};

std::string sign_of(const Conversion& conversion, bool is_signed, bool is_negative) {
    if (!is_signed)
        return "";
    return is_negative ? "-" : conversion.has('+') ? "+" : conversion.has(' ') ? " " : "";
}

std::string number_text(const Shape& shape, u64 value) {
    const Conversion& conversion = shape.conversion;
    const char letter = conversion.letters[0];
    const bool is_signed = letter == 'd' || letter == 'i';
    const std::string_view length = conversion.length;
    value = extend_bits(value,
                        length.empty()   ? 32
                        : length == "h"  ? 16
                        : length == "hh" ? 8
                                         : 64,
                        is_signed);
    const bool is_negative = is_signed && static_cast<i64>(value) < 0;
    std::string prefix = sign_of(conversion, is_signed, is_negative);
    value = is_negative ? -value : value;
    std::string digits = letter == 'x'   ? fmt::format("{:x}", value)
                         : letter == 'X' ? fmt::format("{:X}", value)
                         : letter == 'o' ? fmt::format("{:o}", value)
                                         : std::to_string(value);
    if (value == 0 && shape.precision == 0)
        digits.clear();
    if (conversion.has('#') && value != 0 && (letter == 'x' || letter == 'X'))
        prefix = {'0', letter};
    size_t least = shape.precision.value_or(0);
    if (conversion.has('0') && !shape.to_the_left && !shape.precision)
        least = shape.width - std::min(shape.width, prefix.size());
    if (conversion.has('#') && letter == 'o' && digits != "0")
        least = std::max(least, digits.size() + 1);
    return prefix + std::string(least - std::min(least, digits.size()), '0') + digits;
}

// Returns the next argument, or nullopt. The flag is set for a string or an IP address.
using Source = std::function<std::optional<probec_printk_argument>(bool)>;

class Formatter {
public:
    Formatter(const Source& next, const CodeNamer& namer, bool escapes)
        : next_(next), namer_(namer), escapes_(escapes) {}

    [[nodiscard]] std::string format(std::string_view format) const {
        std::string out;
        for (size_t at = format.find('%'); at != npos; at = format.find('%')) {
            out += format.substr(0, at);
            format.remove_prefix(at + 1);
            const Shape shape = shape_of(take_conversion(format));
            const std::string text = shape.conversion.takes_value() ? converted(shape) : "%";
            const std::string padding(shape.width - std::min(shape.width, text.size()), ' ');
            out += shape.to_the_left ? text + padding : padding + text;
        }
        return out += format;
    }

private:
    [[nodiscard]] i64 number(std::string_view digits) const {
        constexpr i64 widest = 4096;
        const u64 value = digits == "*" ? next_(false).value_or(probec_printk_argument{}).value
                                        : parse_number(digits, 10).value_or(0);
        return std::clamp<i64>(static_cast<i32>(value), -widest, widest);
    }

    [[nodiscard]] Shape shape_of(const Conversion& conversion) const {
        const i64 width = number(conversion.width);
        Shape shape{conversion, static_cast<size_t>(std::abs(width)),
                    conversion.has('-') || width < 0};
        if (const i64 precision =
                conversion.precision.empty() ? -1 : number(conversion.precision.substr(1));
            precision >= 0)
            shape.precision = precision;
        return shape;
    }

    [[nodiscard]] std::string traced(std::string_view text) const {
        return escapes_ ? printable(text) : std::string(text);
    }

    [[nodiscard]] std::string converted(const Shape& shape) const {
        const Conversion& conversion = shape.conversion;
        const std::string_view letters = conversion.letters;
        const bool points = conversion.is_string() || conversion.address_bytes() != 0;
        const auto argument = next_(points);
        if (!argument || (points && argument->status < 0))
            return unavailable;
        if (conversion.is_string()) {
            const size_t size =
                strnlen(argument->pointee,
                        std::min(sizeof argument->pointee, shape.precision.value_or(npos)));
            return traced({argument->pointee, size}) +
                   (size + 1 >= sizeof argument->pointee ? "..." : "");
        }
        if (points)
            return address_text(conversion, *argument);
        const bool is_code = letters == "pS" || letters == "ps" || letters == "pB";
        if (const std::string name = is_code && namer_ ? namer_(argument->value) : "";
            !name.empty())
            return traced(name.substr(0, letters == "ps" ? name.rfind("+0x") : npos));
        if (letters.starts_with('p') && !conversion.is_unknown_extension())
            return fmt::format("{:#x}", argument->value);
        if (letters == "c")
            return traced(std::string(1, static_cast<char>(argument->value)));
        if (letters.find_first_of("diuxXo") == 0)
            return number_text(shape, argument->value);
        return fmt::format("<unknown conversion %{}>", letters);
    }

    const Source& next_;
    const CodeNamer& namer_;
    bool escapes_;
};

std::string_view take_format(Reader& reader, u64 size) {
    const std::string_view format = text_of(reader.take(size));
    return format.substr(0, format.find('\0'));
}

} // namespace

std::string format_printk(Bytes payload, const CodeNamer& namer) {
    Reader reader(payload, "an event");
    const auto head = reader.read<probec_printk>();
    std::string_view format = take_format(reader, head.format_bytes);
    if (format.ends_with('\n'))
        format.remove_suffix(1);
    u32 used = 0;
    const Source next = [&](bool /*points*/) {
        return used++ < head.count ? std::optional(reader.read<probec_printk_argument>())
                                   : std::nullopt;
    };
    return Formatter(next, namer, false).format(format);
}

std::string format_printf(Bytes payload, const CodeNamer& namer) {
    Reader reader(payload, "an event");
    const auto head = reader.read<probec_printf>();
    const std::string_view format = take_format(reader, head.format_bytes);
    Reader values(reader.take(head.count * sizeof(u64)), "an event");
    const Source next = [&](bool points) -> std::optional<probec_printk_argument> {
        if (values.done() || (points && reader.done()))
            return std::nullopt;
        const auto value = values.read<u64>();
        return points ? reader.read<probec_printk_argument>() : probec_printk_argument{value};
    };
    return Formatter(next, namer, true).format(format);
}

} // namespace probec
