#include "probes/spec/spec.h"

#include "probes/spec/cursor.h"

#include "common/base/text.h"
#include "common/model/limits.h"
#include <fmt/core.h>

namespace probec {
namespace {

constexpr const char* section_form =
    "a section is NAME=POINT [ARGUMENT...], as in SEC(\"read=vfs_read count\")";

bool parse_yes_or_no(std::string_view value, Span span) {
    std::string lower(value);
    for (char& c : lower)
        c = static_cast<char>(std::tolower(static_cast<u8>(c)));
    for (const char* yes : {"yes", "y", "true", "on", "1"})
        if (lower == yes)
            return true;
    for (const char* no : {"no", "n", "false", "off", "0"})
        if (lower == no)
            return false;
    fail_at(span, fmt::format("'{}' is neither yes nor no", value), "write yes or no");
}

// What follows a ';' is a line pattern unless it could be the rest of a section.
bool could_be_body(std::string_view text) {
    const std::string_view first = words(text).empty() ? "" : words(text)[0];
    const size_t mark = first.find_first_of("=:");
    return mark != npos && is_identifier(first.substr(0, mark)) && mark + 1 < first.size() &&
           is_word(first[mark + 1]) && first.find_first_of("*?[(\"'") == npos;
}

// Parses one `key=value;` setting. False if there is none.
bool parse_setting(Cursor& cursor, Spec& spec, SpecSource source) {
    cursor.skip_space();
    const std::string_view piece = cursor.rest().substr(0, cursor.rest().find(';'));
    if (piece.size() == cursor.rest().size())
        return false;
    const Span span{cursor.at(), trim(piece).size()};
    const size_t equals = piece.find('=');
    const std::string_view key = trim(piece.substr(0, equals));
    const std::string_view value = equals != npos ? trim(piece.substr(equals + 1)) : "";
    if (equals == npos) {
        if (source != SpecSource::Section)
            return false;
        if (!key.empty())
            spec.warnings.push_back(
                diagnose_at(span, fmt::format("'{}' is ignored", key), "a setting is KEY=VALUE;"));
    } else if (key == "exec" || key == "module") {
        if (value.empty())
            fail_at(span, fmt::format("'{}=' needs a value", key), "give a path or a name");
        spec.program = key == "exec" ? value : "";
        spec.module = key == "module" ? value : "";
        spec.target_span = span;
    } else if (key == "inlines") {
        spec.inlines = parse_yes_or_no(value, span);
    } else if (key == "optional") {
        spec.is_optional = parse_yes_or_no(value, span);
    } else if (key == "breakpoints") {
        spec.uses_breakpoints = parse_yes_or_no(value, span);
    } else if (key == "force") {
        spec.is_forced = parse_yes_or_no(value, span);
    } else if (could_be_body(cursor.rest().substr(piece.size() + 1))) {
        fail_at({span.begin, key.size()}, fmt::format("unknown setting '{}'", key),
                "the settings are exec, module, inlines, optional, breakpoints and force");
    } else {
        return false;
    }
    cursor.move_to(span.begin + piece.size() + 1);
    return true;
}

// Parses `NAME=` or `GROUP:NAME=`. False if there is none.
bool parse_event_name(Cursor& cursor, Spec& spec) {
    const size_t begin = cursor.at();
    const std::string_view label =
        cursor.take_while([](char c) { return c != '=' && c != ';' && !is_space(c); });
    const Span span = cursor.since(begin);
    cursor.skip_space();
    if (!cursor.accept("=")) {
        cursor.move_to(begin);
        return false;
    }
    const auto parts = split(label, ':');
    if (parts.size() > 2 || !std::ranges::all_of(parts, is_identifier))
        fail_at(span, fmt::format("'{}' cannot name an event", label),
                "use a C identifier, after GROUP: if you like");
    spec.event = parts.back();
    spec.group = parts.size() == 2 ? parts[0] : "";
    return true;
}

// A token ends at white space outside quotes. In an argument, white space inside brackets or just
// after a cast does not end it.
Span take_token(Cursor& cursor, bool is_argument) {
    cursor.skip_space();
    const size_t begin = cursor.at();
    char quote = 0;
    char last = 0;
    int depth = 0;
    bool escaped = false;
    cursor.take_while([&](char c) {
        if (std::exchange(escaped, !escaped && c == '\\'))
            return true;
        if (quote != 0 || c == '"' || c == '\'')
            quote = quote == c ? '\0' : (quote != 0 ? quote : c);
        else if (is_argument)
            depth += (c == '(' || c == '[') - (c == ')' || c == ']');
        if (is_space(c))
            return quote != 0 || depth > 0 || last == '*';
        last = is_argument && (c == '*' || (c == ')' && last == '*')) ? '*' : '\0';
        return true;
    });
    if (quote != 0)
        fail_at(cursor.since(begin), "this quote is not closed", fmt::format("add a {}", quote));
    return cursor.since(begin);
}

// A member's point has two words, as in `struct inode.i_size`.
Span take_point(Cursor& cursor) {
    cursor.skip_space();
    const auto first = words(cursor.rest().substr(0, 8));
    const Span point = take_token(cursor, false);
    if (first.empty() || (first[0] != "struct" && first[0] != "union"))
        return point;
    take_token(cursor, false);
    return cursor.since(point.begin);
}

// `fd + 1` is one argument. `a * p` is two, as `* p` is a dereference.
Span take_argument(Cursor& cursor) {
    Span whole = take_token(cursor, true);
    for (;;) {
        const auto next = words(cursor.rest().substr(0, 16));
        const bool is_product = next.size() > 1 && next[0] == "*" && is_digit(next[1][0]);
        if (whole.size == 0 || next.empty() ||
            (!is_product &&
             std::ranges::count(words("+ - / % & | ^ < > <= >= == != << >> && || ? : ??"),
                                next[0]) == 0))
            return whole;
        cursor.skip_space();
        cursor.accept(next[0]);
        take_token(cursor, true);
        whole = cursor.since(whole.begin);
    }
}

// The parts of `a|b`. C++'s operator| and a line pattern keep their bars.
std::vector<Span> alternatives_in(std::string_view text, Span point) {
    const std::string_view whole = text.substr(point.begin, point.size);
    if (whole.find_first_of(";\"'\\") != npos || whole.find("operator|") != npos)
        return {point};
    std::vector<Span> parts;
    for (const std::string_view part : split(whole, '|'))
        parts.push_back({static_cast<size_t>(part.data() - text.data()), part.size()});
    return parts;
}

OtherPoint parse_one_point(std::string_view text, Span where, SpecSource source) {
    if (const auto trigger = parse_trigger(text, where, source))
        return {{.span = where}, *trigger};
    if (source == SpecSource::Section)
        fail_at(where, "this section does not name its event", section_form);
    return {parse_point(text, where)};
}

} // namespace

void add_argument(Spec& spec, ArgumentSpec argument) {
    if (spec.arguments.size() == limits::arguments)
        fail_at(argument.span,
                fmt::format("a probe can have at most {} arguments", limits::arguments),
                "split them over two sections");
    for_each_part(argument, [&](const ArgumentSpec& part) {
        if (part.needs_return() && !spec.point.at_return)
            fail_at(part.span,
                    fmt::format("{} needs a return probe",
                                part.root == ArgumentSpec::Root::ReturnValue ? "$retval"
                                : part.root == ArgumentSpec::Root::Duration  ? "$duration"
                                                                             : "@return"),
                    "add %return to the function's name");
        if (part.is_list() && &part != &argument)
            fail_at(part.span, "$params and $vars are not one value", "name one variable");
    });
    const std::string stem = argument.name;
    for (int copy = 2; std::ranges::count(spec.arguments, argument.name, &ArgumentSpec::name) != 0;)
        argument.name = fmt::format("{}_{}", stem, copy++);
    spec.arguments.push_back(std::move(argument));
}

Spec parse_spec(std::string text, SpecSource source) {
    if (text.size() > limits::spec_bytes)
        fail_at({0, 1}, fmt::format("a spec can be at most {} bytes long", limits::spec_bytes),
                "split it over two sections");
    Spec spec;
    spec.text = std::move(text);
    spec.own_size = spec.text.size();
    spec.is_probe = source == SpecSource::Probe;
    spec.keeps_classes = source != SpecSource::CommandLine;
    Cursor cursor(spec.text, {0, spec.text.size()});
    while (parse_setting(cursor, spec, source)) {
    }
    const bool named = parse_event_name(cursor, spec);
    for (const Span part : alternatives_in(spec.text, take_point(cursor))) {
        const OtherPoint& last = spec.other_points.emplace_back(
            parse_one_point(spec.text, part, named ? SpecSource::CommandLine : source));
        if (spec.other_points.size() > 1 &&
            !(last.trigger.records && spec.other_points[0].trigger.records))
            fail_at(part, "this kind of section has no alternatives", "write a section for each");
    }
    // In `a|b%return`, the suffix is for both.
    for (OtherPoint& other : spec.other_points) {
        const bool is_function = other.trigger.is_address() && !other.point.line &&
                                 !other.point.offset && other.point.pattern.empty() &&
                                 other.point.label.empty();
        if (other.point.at_return != spec.other_points.back().point.at_return &&
            (other.point.at_return || !is_function))
            fail_at(other.point.span, "this is another kind of point than the last",
                    "use %return for all alternatives or for none");
        other.point.at_return = spec.other_points.back().point.at_return;
    }
    spec.point = spec.other_points[0].point;
    spec.trigger = spec.other_points[0].trigger;
    spec.other_points.erase(spec.other_points.begin());
    if (!spec.point.usdt_program.empty()) {
        spec.program = spec.point.usdt_program;
        spec.target_span = spec.point.span;
    }
    for (Span token = take_argument(cursor); token.size != 0; token = take_argument(cursor)) {
        if (!spec.trigger.records)
            fail_at(token, "this kind of section takes no arguments", section_form);
        add_argument(spec, parse_argument(spec.text, token));
    }
    return spec;
}

} // namespace probec
