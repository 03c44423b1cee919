#pragma once

#include "common/base/ints.h"

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace probec {

// A stretch of a spec's text.
struct Span {
    size_t begin = 0;
    size_t size = 1;
};

// A stretch of one source line. Lines and columns count from 1; column 0 draws no caret.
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
    std::optional<Span> span;               // set by whoever knows the spec ...
    std::optional<SourcePosition> position; // ... and turned into this by whoever knows the script
};

// A failure that the user can act on. Any other exception is a fault of probec's own.
class Error : public std::runtime_error {
public:
    explicit Error(Diagnostic details)
        : std::runtime_error(details.message), diagnostic(std::move(details)) {}
    Diagnostic diagnostic;
};

// The machine is short of something. This is no Error, so that nothing carries on with a fallback.
struct Shortage : std::runtime_error {
    explicit Shortage(Diagnostic details)
        : std::runtime_error(details.message), diagnostic(std::move(details)) {}

    Diagnostic diagnostic;
};

// Thrown once the failure has been reported.
struct AlreadyReported : std::exception {};

Diagnostic diagnose(std::string message, std::string note = {});
Diagnostic diagnose_at(Span span, std::string message, std::string note = {});

[[noreturn]] void fail(std::string message, std::string note = {});
[[noreturn]] void fail_at(Span span, std::string message, std::string note = {});
// Appends the text of the current errno to `message`.
[[noreturn]] void fail_errno(const std::string& message, std::string note = {});

std::string errno_text(int number);
// Whether an errno is for want of descriptors or memory, and so says nothing about what was asked.
bool is_shortage(int number);
// Fails if errno is one, for a caller that would take the failure to mean that `path` is absent.
void check_shortage(const std::string& path);

// Clang's layout: place, severity and message; the line and a caret; the notes.
std::string render(const Diagnostic& diagnostic, std::string_view severity);

} // namespace probec
