#include "common/base/error.h"

#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace probec {
namespace {

constexpr size_t tab_width = 8;
constexpr size_t widest_excerpt = 200;

// Tabs become spaces, so that the caret lines up on any terminal.
std::string display(std::string_view text) {
    std::string shown;
    for (const std::string_view piece : split(text, '\t')) {
        if (piece.data() != text.data())
            shown.append(tab_width - (shown.size() % tab_width), ' ');
        shown += printable(piece);
    }
    return shown;
}

size_t columns(std::string_view text) {
    const std::string shown = display(text);
    return static_cast<size_t>(
        std::ranges::count_if(shown, [](char c) { return (c & 0xc0) != 0x80; }));
}

std::string excerpt(const SourcePosition& position) {
    std::string_view text = position.text;
    size_t caret = std::min(std::max<size_t>(position.column, 1) - 1, text.size());
    if (caret > widest_excerpt) {
        text.remove_prefix(caret - (widest_excerpt / 2));
        caret = widest_excerpt / 2;
    }
    text = text.substr(0, caret + widest_excerpt);

    const std::string number = position.line != 0 ? std::to_string(position.line) : "";
    std::string out = fmt::format("{:>5} | {}\n", number, display(text));
    if (position.column != 0) {
        const size_t width = std::max<size_t>(columns(text.substr(caret, position.width)), 1);
        out += fmt::format("{:>5} | {}^{}\n", "", std::string(columns(text.substr(0, caret)), ' '),
                           std::string(width - 1, '~'));
    }
    return out;
}

std::string heading(const std::optional<SourcePosition>& position) {
    if (!position || position->file.empty())
        return "probec";
    std::string out = printable(position->file);
    if (position->line != 0)
        out += fmt::format(":{}", position->line);
    if (position->line != 0 && position->column != 0)
        out += fmt::format(":{}", position->column);
    return out;
}

std::string display_lines(std::string_view text) {
    std::string out;
    for (const std::string_view line : split(text, '\n'))
        out += display(line) + '\n';
    return out;
}

} // namespace

Diagnostic diagnose(std::string message, std::string note) {
    Diagnostic diagnostic;
    diagnostic.message = std::move(message);
    if (!note.empty())
        diagnostic.notes.push_back(std::move(note));
    return diagnostic;
}

Diagnostic diagnose_at(Span span, std::string message, std::string note) {
    Diagnostic diagnostic = diagnose(std::move(message), std::move(note));
    diagnostic.span = span;
    return diagnostic;
}

void fail(std::string message, std::string note) {
    throw Error(diagnose(std::move(message), std::move(note)));
}

void fail_at(Span span, std::string message, std::string note) {
    throw Error(diagnose_at(span, std::move(message), std::move(note)));
}

void fail_errno(const std::string& message, std::string note) {
    fail(message + ": " + errno_text(errno), std::move(note));
}

bool is_shortage(int number) {
    return number == EMFILE || number == ENFILE || number == ENOMEM;
}

void check_shortage(const std::string& path) {
    if (is_shortage(errno))
        throw Shortage(diagnose(fmt::format("cannot open '{}': {}", path, errno_text(errno)),
                                errno == EMFILE ? "raise the limit with 'ulimit -Hn'"
                                                : "free some, or narrow the probe"));
}

std::string errno_text(int number) {
    return std::generic_category().message(number);
}

std::string render(const Diagnostic& diagnostic, std::string_view severity) {
    std::string out = fmt::format("{}: {}: {}", heading(diagnostic.position), severity,
                                  display_lines(diagnostic.message));
    if (diagnostic.position && !diagnostic.position->text.empty())
        out += excerpt(*diagnostic.position);
    for (const std::string& note : diagnostic.notes)
        out += "note: " + display_lines(note);
    return out;
}

} // namespace probec
