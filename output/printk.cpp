#include "output/printk.h"

#include "common/base/reader.h"
#include "common/base/text.h"
#include "common/model/format.h"
#include "common/model/record.h"

#include "common/base/error.h"
#include "common/model/errno_names.h"
#include "output/pointer_formats.h"
#include <fmt/core.h>

namespace probec {
namespace {

constexpr const char* unavailable = "<unavailable>";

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

// Returns the next argument, or nullopt if it is unavailable. The flag is set if the runtime copied
// what it points at.
using ArgumentSource = std::function<std::optional<probec_printk_argument>(bool)>;

enum class Dialect : u8 {
    BpfPrintk, // has only the basic conversions
    Printf,    // escapes the traced code's text
    Printk,    // prints pointers as the kernel's %px does, and a null string as "(null)"
};

class Formatter {
public:
    Formatter(const ArgumentSource& next, const MessageNames& names, Dialect dialect)
        : next_(next), names_(names), dialect_(dialect) {}

    [[nodiscard]] std::string format(std::string_view format) {
        std::string out;
        for (size_t at = format.find('%'); at != npos; at = format.find('%')) {
            out += format.substr(0, at);
            format.remove_prefix(at + 1);
            is_available_ = true;
            const Shape shape = shape_of(take_conversion(format));
            std::string text = shape.conversion.takes_value() ? converted(shape) : "%";
            if (!is_available_)
                text = unavailable;
            const size_t width = shape.conversion.is_hex_dump() ? 0 : shape.width;
            const std::string padding(width - std::min(width, text.size()), ' ');
            out += shape.to_the_left ? text + padding : padding + text;
        }
        return out += format;
    }

private:
    probec_printk_argument take(bool points) {
        const auto argument = next_(points);
        is_available_ &= argument.has_value();
        return argument.value_or(probec_printk_argument{});
    }

    [[nodiscard]] i64 number(std::string_view digits) {
        constexpr i64 widest = 4096;
        const u64 value = digits == "*" ? take(false).value : parse_number(digits, 10).value_or(0);
        return std::clamp<i64>(static_cast<i32>(value), -widest, widest);
    }

    [[nodiscard]] Shape shape_of(const Conversion& conversion) {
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
        return dialect_ == Dialect::Printf ? printable(text) : std::string(text);
    }

    std::string string_text(const probec_printk_argument& argument, size_t precision = npos) {
        if (argument.value == PROBEC_STRING_FUNCTION && !names_.function.empty())
            return names_.function;
        if (argument.value == 0 && dialect_ == Dialect::Printk)
            return "(null)";
        is_available_ &= argument.status >= 0;
        const size_t size = strnlen(argument.pointee, std::min(sizeof argument.pointee, precision));
        return traced({argument.pointee, size}) +
               (size + 1 >= sizeof argument.pointee ? "..." : "");
    }

    std::string path_text(size_t depth) {
        std::string text = string_text(take(true));
        for (size_t level = 1; level < depth; level++)
            if (const auto parent = take(true); parent.value != PROBEC_STRING_ABSENT)
                text.insert(0,
                            (parent.value != PROBEC_STRING_EMPTY ? string_text(parent) : "") + '/');
        return text;
    }

    std::string block_device_text() {
        const std::string disk = string_text(take(true));
        const u64 partition = take(false).value;
        return partition == 0
                   ? disk
                   : fmt::format("{}{}{}", disk, !disk.empty() && is_digit(disk.back()) ? "p" : "",
                                 partition);
    }

    std::string copied_text(const Shape& shape) {
        const Conversion& conversion = shape.conversion;
        const probec_printk_argument argument = take(true);
        size_t size = conversion.pointee_bytes();
        if (conversion.is_hex_dump())
            size = conversion.width.empty() ? 1 : std::min(size, shape.width);
        is_available_ &= argument.status >= 0 || size == 0;
        return pointee_text(conversion, bytes_of({argument.pointee, size}), names_);
    }

    [[nodiscard]] std::string pointer_text(std::string_view letters, u64 value) const {
        const bool is_code = letters == "pS" || letters == "ps" || letters == "pB";
        if (const std::string name = is_code && names_.code ? names_.code(value) : "";
            !name.empty())
            return traced(name.substr(0, letters == "ps" ? name.rfind("+0x") : npos));
        if (letters == "pe" && value >= static_cast<u64>(-highest_errno))
            return '-' + errno_name(-value);
        return dialect_ == Dialect::Printk && !is_code ? fmt::format("{:016x}", value)
                                                       : fmt::format("{:#x}", value);
    }

    std::string converted(const Shape& shape) {
        const Conversion& conversion = shape.conversion;
        const std::string_view letters = conversion.letters;
        const bool is_known = dialect_ == Dialect::BpfPrintk ? conversion.is_basic()
                                                             : !conversion.is_unknown_extension();
        if (conversion.is_string())
            return string_text(take(true), shape.precision.value_or(npos));
        if (is_known && conversion.follows_members())
            return letters == "pg" ? block_device_text() : path_text(conversion.path_depth());
        if (is_known && conversion.pointee_bytes() != 0)
            return copied_text(shape);
        const u64 value = take(false).value;
        if (is_known && letters.starts_with('p'))
            return pointer_text(letters, value);
        if (letters == "c")
            return traced(std::string(1, static_cast<char>(value)));
        if (letters.find_first_of("diuxXo") == 0)
            return number_text(shape, value);
        return fmt::format("<unknown conversion %{}>", letters);
    }

    const ArgumentSource& next_;
    const MessageNames& names_;
    Dialect dialect_;
    bool is_available_ = true; // whether all that the present conversion needs could be read
};

std::string_view take_format(Reader& reader, u64 size) {
    const std::string_view format = text_of(reader.take(size));
    return format.substr(0, format.find('\0'));
}

// The parts of a probec_printf.
class Message {
public:
    explicit Message(Bytes payload) : pointees_(payload, "an event") {
        const auto head = pointees_.read<probec_printf>();
        format = take_format(pointees_, head.format_bytes);
        for (u16 i = 0; i < head.count; i++)
            values_.push_back(pointees_.read<u64>());
    }

    u64 take_last() {
        if (values_.empty())
            fail("an event is too short");
        const u64 last = values_.back();
        values_.pop_back();
        return last;
    }

    std::string text(const MessageNames& names, Dialect dialect, u64 unavailable_values) {
        size_t used = 0;
        const ArgumentSource next = [&](bool points) -> std::optional<probec_printk_argument> {
            if (used == values_.size() || (points && pointees_.done()))
                return std::nullopt;
            const size_t at = used++;
            const auto argument = points ? pointees_.read<probec_printk_argument>()
                                         : probec_printk_argument{values_[at]};
            return at < 64 && (unavailable_values >> at & 1) != 0 ? std::nullopt
                                                                  : std::optional(argument);
        };
        return Formatter(next, names, dialect).format(format);
    }

    std::string_view format;

private:
    Reader pointees_;
    std::vector<u64> values_;
};

} // namespace

std::string format_printk(Bytes payload, const MessageNames& names) {
    Reader reader(payload, "an event");
    const auto head = reader.read<probec_printk>();
    std::string_view format = take_format(reader, head.format_bytes);
    if (format.ends_with('\n'))
        format.remove_suffix(1);
    u32 used = 0;
    const ArgumentSource next = [&](bool /*points*/) {
        return used++ < head.count ? std::optional(reader.read<probec_printk_argument>())
                                   : std::nullopt;
    };
    return Formatter(next, names, Dialect::BpfPrintk).format(format);
}

std::string format_printf(Bytes payload, const MessageNames& names) {
    return Message(payload).text(names, Dialect::Printf, 0);
}

u64 message_flags(Bytes payload) {
    return Message(payload).take_last();
}

std::string format_site_message(Bytes payload, const MessageNames& names) {
    Message message(payload);
    const bool is_line = (message.take_last() & PROBEC_MESSAGE_IS_LINE) != 0;
    const u64 unavailable_values = message.take_last();
    if (!is_line)
        return message.text(names, Dialect::Printf, unavailable_values);
    while (message.format.size() >= 2 && message.format[0] == '\1') // KERN_INFO and the like
        message.format.remove_prefix(2);
    if (message.format.ends_with('\n'))
        message.format.remove_suffix(1);
    return message.text(names, Dialect::Printk, unavailable_values);
}

} // namespace probec
