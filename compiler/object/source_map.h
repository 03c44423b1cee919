#pragma once

#include "common/base/error.h"
#include "compiler/object/object.h"

namespace probec {

// Finds the parts of a handler in its source, for the caret of a diagnostic.
class SourceMap {
public:
    // `source` may be empty or out of date; then diagnostics show just the section name.
    SourceMap(Handler handler, std::string_view source);

    [[nodiscard]] SourcePosition position_in_section(Span span) const;
    [[nodiscard]] SourcePosition position_of_parameter(const std::string& name) const;

private:
    [[nodiscard]] SourcePosition position_of_use(std::string_view argument) const;
    [[nodiscard]] SourcePosition place_at(size_t offset, size_t width) const;

    Handler handler_;
    std::string_view source_;
    std::vector<size_t> offsets_; // source offset of each byte of the section name, and of its end
};

// The position of `span` in a spec that is not in a file, such as one on the command line.
SourcePosition position_in_text(const std::string& text, Span span);

} // namespace probec
