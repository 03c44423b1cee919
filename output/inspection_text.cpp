#include "common/base/text.h"
#include "output/colour.h"
#include "output/writer.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

constexpr size_t margin = 15;
constexpr size_t widest_line = 80;

std::string detail(const Event& event, std::string_view name) {
    const Value* value = find_value(event.details, name);
    return value != nullptr && is_available(*value) ? to_text(*value) : "";
}

void start_line(std::string& out, size_t indent) {
    out += '\n';
    out.append(indent, ' ');
}

// A followed pointer has its address in the member "&", and a scalar pointee in the member "*".
std::string on_one_line(const Value& value) {
    const auto* members = std::get_if<Value::Members>(&value.is);
    if (members == nullptr)
        return to_text(value);
    std::string prefix;
    std::vector<std::string> parts;
    for (const NamedValue& member : *members) {
        if (member.name == "&")
            prefix = to_text(member.value) + ' ';
        else if (member.name == "*")
            return prefix + on_one_line(member.value);
        else
            parts.push_back(printable(member.name) + ": " + on_one_line(member.value));
    }
    return prefix + '{' + join(parts, ", ") + '}';
}

void append_tree(std::string& out, const NamedValue& named, size_t indent) {
    start_line(out, indent);
    out += printable(named.name) + ": ";
    const std::string line = on_one_line(named.value);
    const auto* members = struct_members(named.value);
    if (members == nullptr || line.size() <= widest_line) {
        out += line;
        return;
    }
    const Value* address = find_value(*members, "&");
    out += address != nullptr ? to_text(*address) + " {" : "{";
    for (const NamedValue& member : *members)
        if (&member.value != address)
            append_tree(out, member, indent + 2);
    start_line(out, indent);
    out += '}';
}

std::vector<std::string> changes_of(const Event& event) {
    const Value* value = find_value(event.details, "changes");
    const auto* changes = value != nullptr ? std::get_if<Value::Members>(&value->is) : nullptr;
    std::vector<std::string> lines;
    for (size_t i = 0; changes != nullptr && i < changes->size(); i++) {
        std::vector<std::string> sides;
        if (const auto* pair = std::get_if<Value::Members>(&(*changes)[i].value.is))
            for (const NamedValue& side : *pair)
                sides.push_back(to_text(side.value));
        lines.push_back(printable((*changes)[i].name) + ": " + join(sides, " -> "));
    }
    return lines;
}

std::string times_text(const Event& event) {
    const auto milliseconds = [](u64 nanoseconds) {
        return static_cast<double>(nanoseconds) / 1e6;
    };
    const auto duration = number_in(find_value(event.details, "duration"));
    const auto asleep = number_in(find_value(event.details, "asleep"));
    return !duration
               ? ""
               : fmt::format(" ({:.3f} ms{})", milliseconds(*duration),
                             asleep ? fmt::format(", {:.3f} asleep", milliseconds(*asleep)) : "");
}

std::string write_text(const Event& event) {
    const std::string kind = detail(event, "event");
    if (kind == "start")
        return fmt::format("at {} is {}", detail(event, "address"), detail(event, "new"));
    if (kind != "write")
        return kind == "free" ? "is freed" : "is no longer watched";
    const std::string function = detail(event, "function");
    const std::string file = detail(event, "file");
    return fmt::format("{} -> {} {}{}", detail(event, "old"), detail(event, "new"),
                       function.empty() ? "before the watchpoint was armed" : "in " + function,
                       file.empty() ? "" : fmt::format(" at {}:{}", file, detail(event, "line")));
}

// Arguments that are too long for the call's line go below it.
void append_entry(std::string& out, const Event& event, size_t indent) {
    std::vector<const NamedValue*> below;
    std::vector<std::string> parts;
    for (const NamedValue& argument : event.arguments) {
        std::string text = on_one_line(argument.value);
        const auto* members = struct_members(argument.value);
        if (members != nullptr && text.size() > widest_line) {
            below.push_back(&argument);
            const Value* address = find_value(*members, "&");
            text = address != nullptr ? to_text(*address) : "{...}";
        }
        parts.push_back(printable(argument.name) + ": " + text);
    }
    out += '(' + join(parts, ", ") + ')';
    for (const char* mark : {"inlined", "indirect"})
        if (find_value(event.details, mark) != nullptr)
            out += fmt::format(" [{}]", mark);
    if (const std::string note = detail(event, "note"); !note.empty())
        out += " [" + note + ']';
    for (const NamedValue* argument : below)
        append_tree(out, *argument, indent);
}

void append_return(std::string& out, const Event& event, size_t indent) {
    const Value* result = find_value(event.details, "ret");
    out += result != nullptr ? " = " + on_one_line(*result) : " returns";
    out += times_text(event);
    if (const std::string note = detail(event, "note"); !note.empty())
        out += " [" + note + ']';
    for (const std::string& change : changes_of(event)) {
        start_line(out, indent);
        out += change;
    }
}

} // namespace

void append_inspection(std::string& out, const Event& event, bool colour) {
    constexpr u64 deepest = 100;
    const size_t depth =
        std::min(number_in(find_value(event.details, "depth")).value_or(0), deepest) * 2;
    out.append(depth, ' ');
    if (event.kind == Event::Kind::Entry || event.kind == Event::Kind::Return) {
        append_styled(out, printable(event.origin->name), Style::Strong, colour);
        (event.kind == Event::Kind::Entry ? append_entry : append_return)(out, event,
                                                                          margin + depth);
        return;
    }
    const std::string changes = join(changes_of(event), ", ");
    if (event.kind == Event::Kind::Line) {
        out.append(detail(event, "inlined") == "true" ? 2 : 0, ' ');
        append_styled(out, fmt::format("{}:{}", detail(event, "file"), detail(event, "line")),
                      Style::Faint, colour);
        for (const std::string& part :
             {detail(event, "source"), changes.empty() ? "" : '[' + changes + ']'})
            out += part.empty() ? "" : "  " + part;
        out += times_text(event);
        return;
    }
    append_styled(out,
                  fmt::format("{} #{}", printable(event.origin->name), detail(event, "object")),
                  Style::Strong, colour);
    out += ' ' + (event.kind == Event::Kind::Write ? write_text(event) : change_text(event));
}

std::string change_text(const Event& event) {
    const std::string kind = detail(event, "event");
    const std::string function = detail(event, "function");
    if (kind == "free")
        return "is freed";
    const std::string cause = kind == "first"    ? fmt::format("at {} is first seen in {}",
                                                               detail(event, "address"), function)
                              : function.empty() ? "somewhere before " + detail(event, "before")
                                                 : "in " + function;
    return cause + ": " + join(changes_of(event), ", ") +
           (detail(event, "unsure").empty() ? "" : " [unsure]");
}

} // namespace probec
