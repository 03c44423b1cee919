#include "probes/spec/cursor.h"
#include "probes/spec/spec.h"

#include "common/base/text.h"
#include <array>
#include <fmt/core.h>
#include <utility>

namespace probec {
namespace {

constexpr const char* forms = "a point is FUNC, FUNC+OFFSET, FUNC:LINE, FUNC:LABEL, FUNC@FILE, "
                              "FILE:LINE, FUNC;PATTERN or FUNC%return";

// Reads up to one of `stops`. A backslash or quotes escape a character; C++'s :: is not a stop.
std::string take_text(Cursor& cursor, std::string_view stops) {
    std::string text;
    for (char quote = 0; !cursor.done();) {
        const char c = cursor.peek();
        if (quote == 0 && cursor.accept("::")) {
            text += "::";
            continue;
        }
        // DWARF leaves out an ABI tag, as in f[abi:cxx11].
        if (quote == 0 && !stops.empty() && cursor.accept("[abi:")) {
            cursor.take_while(is_word);
            cursor.accept("]");
            continue;
        }
        if (quote == 0 && stops.find(c) != std::string_view::npos)
            break;
        cursor.move_to(cursor.at() + 1);
        if (c == '\\' && !cursor.done()) {
            // Only a pattern has no stops. It is a glob, so it keeps the backslash.
            if (stops.empty())
                text += c;
            text += cursor.peek();
            cursor.move_to(cursor.at() + 1);
        } else if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
            quote = c == quote ? '\0' : c;
        } else {
            text += c;
        }
    }
    return text;
}

// A Go function is PACKAGE.NAME. Its name can be told from a file's suffix if it is longer
// than a suffix is, has a capital, or is in the package main.
bool is_go_name(std::string_view name) {
    const std::string_view last = name.substr(name.rfind('.') + 1);
    return last.size() != name.size() && last.find('/') == npos && last.size() > 1 &&
           (name.starts_with("main.")
                ? std::ranges::count(words("cc cpp cxx hh hpp rs go inc"), last) == 0
                : last.size() > 4 ||
                      std::ranges::any_of(last, [](char c) { return c >= 'A' && c <= 'Z'; }));
}

bool names_a_file(std::string_view name) {
    if (is_go_name(name))
        return false;
    const size_t dot = name.rfind('.');
    if (name.find('/') != std::string_view::npos)
        return true;
    return dot != std::string_view::npos && !parse_number(name.substr(dot + 1), 10) &&
           name.substr(dot) != ".cold";
}

bool has_source_suffix(std::string_view name) {
    return std::ranges::any_of(
        std::array{".c", ".h", ".S", ".s", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".rs", ".go"},
        [&](const char* suffix) { return name.ends_with(suffix); });
}

void parse_suffix(Cursor& cursor, ProbePoint& point) {
    const size_t begin = cursor.at();
    const bool placed = point.line || point.offset || point.at_return || !point.label.empty();
    if (cursor.accept("@")) {
        point.file = take_text(cursor, ":;+%@");
        if (point.file.empty())
            cursor.fail("expected a source file after '@'", "for example: show@fs/proc/stat.c");
        return;
    }
    if (cursor.accept(":")) {
        if (!point.function.empty() && !cursor.done() && is_word(cursor.peek()) &&
            !is_digit(cursor.peek()))
            point.label = cursor.take_while(is_word);
        else
            point.line = cursor.number("a line number after ':'", forms);
    } else if (cursor.accept("+"))
        point.offset = cursor.number("a byte offset after '+'", forms);
    else if (cursor.accept(";"))
        point.pattern = take_text(cursor, "");
    else if (cursor.accept_word("%return"))
        point.at_return = true;
    else
        cursor.fail("expected '%return'", forms);
    if (placed)
        fail_at(cursor.since(begin), "a point takes one of :LINE, +OFFSET, ;PATTERN and %return",
                "remove this one or the one before it");
    if (!point.line && !point.offset && !point.at_return && point.label.empty() &&
        trim(point.pattern).empty())
        cursor.fail("expected a pattern after ';'", "for example: vfs_read;ret=*");
}

// usdt:[PATH:]PROVIDER:NAME, or perf's %sdt_PROVIDER:NAME.
bool parse_usdt(std::string_view text, ProbePoint& point) {
    const auto parts = split(text, ':');
    if (parts.size() == 2 && text.starts_with("%sdt_")) {
        point.usdt = text.substr(text.find('_') + 1);
    } else if (parts[0] == "usdt" && (parts.size() == 3 || parts.size() == 4) &&
               text.find("::") == npos) {
        point.usdt = fmt::format("{}:{}", parts.end()[-2], parts.back());
        point.usdt_program = parts.size() == 4 ? parts[1] : "";
    }
    return !point.usdt.empty();
}

} // namespace

bool ProbePoint::names_several() const {
    return is_glob(function) || is_glob(usdt) || !member.empty();
}

ProbePoint parse_point(std::string_view text, Span where) {
    Cursor cursor(text, where);
    ProbePoint point;
    point.span = where;
    if (parse_usdt(cursor.rest(), point))
        return point;
    if (const auto parts = words(cursor.rest());
        !parts.empty() && (parts[0] == "struct" || parts[0] == "union")) {
        const auto names = split(parts.back(), '.');
        if (parts.size() != 2 || names.size() < 2 || !std::ranges::all_of(names, is_identifier))
            fail_at(where, "expected a struct and one of its members",
                    "for example: struct inode.i_size");
        point.record = fmt::format("{} {}", parts[0], names[0]);
        point.member = parts[1].substr(names[0].size() + 1);
        return point;
    }
    const std::string first = take_text(cursor, ":;+%@");
    if (first.empty())
        cursor.fail("expected a function, a file or an address", forms);
    if (is_digit(first[0]) && !names_a_file(first)) {
        point.offset = first.starts_with("0x") ? parse_number(first) : std::nullopt;
        if (!point.offset || !cursor.done())
            fail_at(where, "expected a function or an address", "write an address as 0x...");
        return point;
    }
    (names_a_file(first) ? point.file : point.function) = first;
    while (!cursor.done())
        parse_suffix(cursor, point);
    if (!point.function.empty() || point.line || !point.pattern.empty())
        return point;
    if (has_source_suffix(first) || point.file != first)
        fail_at(where, fmt::format("'{}' is a file, so it needs a line", first),
                fmt::format("write {0}:LINE or {0};PATTERN", first));
    point.function = std::exchange(point.file, {}); // not a file, but a Go name like main.run
    return point;
}

} // namespace probec
