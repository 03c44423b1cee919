#pragma once

#include "common/base/ints.h"

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace probec {

// A range of bytes in a spec's text.
struct Span {
    size_t begin = 0;
    size_t size = 1;
};

// A range within one source line. Lines and columns count from 1; column 0 draws no caret.
struct SourcePosition {
    std::string file;
    size_t line = 0;
    size_t column = 0;
    size_t width = 1;
    std::string text;
};

struct Diagnostic {
    std::string message;
    std::vector<std::string> notes;
    std::optional<Span> span;               // where in the spec the error is
    std::optional<SourcePosition> position; // `span`, mapped to a line of the script
};

// A failure that the user can act on, as opposed to a bug in probec.
class Error : public std::runtime_error {
public:
    explicit Error(Diagnostic details)
        : std::runtime_error(details.message), diagnostic(std::move(details)) {}
    Diagnostic diagnostic;
};

// Out of file descriptors or memory. Not derived from Error, so that code which catches Error to
// try a fallback does not swallow it.
struct Shortage : std::runtime_error {
    explicit Shortage(Diagnostic details)
        : std::runtime_error(details.message), diagnostic(std::move(details)) {}

    Diagnostic diagnostic;
};

// Thrown after the failure has been printed, so that it is not printed twice.
struct AlreadyReported : std::exception {};

Diagnostic diagnose(std::string message, std::string note = {});
Diagnostic diagnose_at(Span span, std::string message, std::string note = {});

[[noreturn]] void fail(std::string message, std::string note = {});
[[noreturn]] void fail_at(Span span, std::string message, std::string note = {});
// Appends the text of the current errno to `message`.
[[noreturn]] void fail_errno(const std::string& message, std::string note = {});

std::string errno_text(int number);
// Whether `number` is EMFILE, ENFILE or ENOMEM, which say nothing about the request itself.
bool is_shortage(int number);
// Throws Shortage for such an errno, so that the caller does not conclude that `path` is missing.
void check_shortage(const std::string& path);

// Formats as Clang does: position, severity and message; the source line and a caret; the notes.
std::string render(const Diagnostic& diagnostic, std::string_view severity);

} // namespace probec
