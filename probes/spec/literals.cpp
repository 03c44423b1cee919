#include "probes/spec/literals.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr const char* known_formats =
    "types are u8 to u64, s8 to s64, x8 to x64, string, ustring, path, errno, ip, be16, be32, "
    "flags(PREFIX) and bWIDTH@OFFSET/SIZE";

constexpr std::pair<std::string_view, Format::Kind> named_formats[] = {
    {"string", Format::Kind::String},  {"ustring", Format::Kind::UserString},
    {"path", Format::Kind::Path},      {"errno", Format::Kind::Errno},
    {"ip", Format::Kind::Ip},          {"be16", Format::Kind::BigEndian},
    {"be32", Format::Kind::BigEndian}, {"be64", Format::Kind::BigEndian},
    {"flags", Format::Kind::Flags}};

bool is_width(u64 bits) {
    return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

void expect(Cursor& cursor, const char* token) {
    if (!cursor.accept(token))
        cursor.fail(fmt::format("expected '{}'", token), known_formats);
}

void parse_count(Cursor& cursor, Format& format, size_t begin) {
    if (format.bits == 0 || !cursor.accept("["))
        return;
    format.count = cursor.number("a count", "for example: buf:x8[16]");
    expect(cursor, "]");
    if (format.count == 0 || format.count > limits::copy_bytes * 8 / format.bits)
        fail_at(cursor.since(begin),
                fmt::format("an array must take 1 to {} bytes", limits::copy_bytes),
                "change the count");
}

void parse_bitfield(Cursor& cursor, Format& format, size_t begin) {
    format.kind = Format::Kind::Bitfield;
    format.bit_offset = cursor.number("a bit offset", known_formats);
    expect(cursor, "/");
    format.container_bits = cursor.number("a size in bits", known_formats);
    if (!is_width(format.container_bits) || format.bits > format.container_bits ||
        format.bit_offset > format.container_bits - format.bits)
        fail_at(cursor.since(begin), "these bits do not fit in 8, 16, 32 or 64",
                "for example: b4@2/32 is four bits from bit 2 of a 32-bit word");
}

void parse_prefix(Cursor& cursor, Format& format) {
    if (cursor.accept("("))
        format.prefix = cursor.word();
    if (format.prefix.empty() || !cursor.accept(")"))
        cursor.fail("expected how the flags' names begin, in brackets",
                    "for example: flags:flags(O_)");
}

// The text up to the next `quote`.
std::string parse_quoted(Cursor& cursor, const char* quote) {
    const size_t begin = cursor.at();
    std::string bytes;
    for (cursor.accept(quote); !cursor.accept(quote); cursor.move_to(cursor.at() + 1)) {
        const bool escaped = cursor.accept("\\");
        if (cursor.done())
            fail_at(cursor.since(begin), "this quote is not closed",
                    fmt::format("add a {}", quote));
        const size_t known = std::string_view("nt\\\"'0").find(cursor.peek());
        if (escaped && known == npos)
            cursor.fail("unknown escape", R"(the escapes are \n, \t, \0, \\, \' and \")");
        bytes += escaped ? "\n\t\\\"'"[known] : cursor.peek();
    }
    return bytes;
}

} // namespace

ArgumentSpec parse_constant(Cursor& cursor) {
    const size_t begin = cursor.at();
    ArgumentSpec constant{.root = ArgumentSpec::Root::Constant, .root_name = "constant"};
    if (cursor.peek() == '\'') {
        const std::string text = parse_quoted(cursor, "'");
        if (text.size() != 1)
            fail_at(cursor.since(begin), "expected one character", "put a string in double quotes");
        constant.number = static_cast<u8>(text[0]);
        return constant;
    }
    // A time, as in 5ms or 1.5s, is its number of nanoseconds.
    const std::string_view time = cursor.take_while([](char c) { return is_word(c) || c == '.'; });
    if (const auto nanoseconds = time.ends_with('s') ? parse_duration(time) : std::nullopt) {
        constant.number = *nanoseconds;
        constant.literal = {true, false};
        return constant;
    }
    cursor.move_to(begin);
    const std::string_view whole = cursor.word();
    const std::string_view digits = whole.substr(0, whole.find_last_not_of("uUlL") + 1);
    const bool is_octal = digits.size() > 1 && digits[0] == '0' && is_digit(digits[1]);
    const auto value = parse_number(digits, is_octal ? 8 : 0);
    if (!value)
        fail_at(cursor.since(begin), "expected an integer of at most 64 bits",
                "write it as in C: 4096, 0x1000 or 0644");
    const bool has_u = whole.find_first_of("uU") != npos;
    const bool may_be_unsigned = has_u || digits[0] == '0';
    const bool is_long =
        whole.find_first_of("lL") != npos || *value >> (may_be_unsigned ? 32 : 31) != 0;
    constant.number = *value;
    constant.literal = {is_long, has_u || *value >> (is_long ? 63 : 31) != 0};
    return constant;
}

std::optional<ArgumentSpec> literal_of(std::string_view token) try {
    Cursor cursor(token, {0, token.size()});
    return is_digit(cursor.peek()) || cursor.peek() == '\'' ? std::optional(parse_constant(cursor))
                                                            : std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

std::string parse_string(Cursor& cursor) {
    return parse_quoted(cursor, "\"");
}

std::optional<TypeName> parse_type_name(Cursor& cursor) {
    const size_t begin = cursor.at();
    TypeName type;
    std::vector<std::string> base;
    for (bool more = true; more;) {
        cursor.skip_space();
        const std::string_view word = is_digit(cursor.peek()) ? "" : cursor.word();
        if (word == "__user")
            type.user = true;
        else if (word.empty() && !base.empty() && cursor.accept("*"))
            type.pointers++;
        else if (word.empty())
            more = false;
        else if (word == "const" || word == "volatile")
            continue;
        else if (type.pointers != 0 || word == "sizeof")
            break;
        else
            base.emplace_back(word);
        if (!more && !base.empty()) {
            type.base = join(base, " ");
            return type;
        }
    }
    cursor.move_to(begin);
    return std::nullopt;
}

bool is_surely_a_type(const TypeName& type) {
    const std::string_view name =
        std::string_view(type.base).substr(type.base.starts_with("__") ? 2 : 0);
    return type.pointers != 0 || name.find(' ') != npos || name.ends_with("_t") ||
           std::ranges::count(
               words("bool char short int long signed unsigned u8 u16 u32 u64 s8 s16 s32 s64"),
               name) != 0;
}

Format parse_format(Cursor& cursor) {
    Format format;
    const size_t begin = cursor.at();
    const std::string_view name = cursor.word();
    const size_t letter = name.empty() ? npos : std::string_view("usxb").find(name[0]);
    format.bits = letter != npos
                      ? parse_number(name.substr(name.starts_with("be") ? 2 : 1), 10).value_or(0)
                      : 0;
    if (const auto* named = std::ranges::find(named_formats, name,
                                              &std::pair<std::string_view, Format::Kind>::first);
        named != std::end(named_formats)) {
        format.kind = named->second;
        if (format.kind == Format::Kind::Flags)
            parse_prefix(cursor, format);
    } else if (letter < 3 && (name.size() == 1 || is_width(format.bits))) {
        constexpr Format::Kind kinds[] = {Format::Kind::Unsigned, Format::Kind::Signed,
                                          Format::Kind::Hex};
        format.kind = kinds[letter];
        parse_count(cursor, format, begin);
    } else if (letter == 3 && format.bits != 0 && cursor.accept("@")) {
        parse_bitfield(cursor, format, begin);
    } else {
        fail_at(cursor.since(begin), fmt::format("unknown type '{}'", name), known_formats);
    }
    format.span = cursor.since(begin);
    return format;
}

} // namespace probec
