#pragma once

#include "common/base/error.h"
#include "compiler/object/object.h"

namespace probec {

// Finds the parts of a handler in its source, for the caret of a diagnostic.
class SourceMap {
public:
    // `source` may be empty or out of date; then the section's own text is shown.
    SourceMap(Handler handler, std::string_view source);

    [[nodiscard]] SourcePosition position_in_section(Span span) const;
    [[nodiscard]] SourcePosition position_of_parameter(const std::string& name) const;

private:
    [[nodiscard]] SourcePosition place_at(size_t offset, size_t width) const;

    Handler handler_;
    std::string_view source_;
    std::vector<size_t> offsets_; // in the source, of each byte of the section and of its end
};

// A spec that is not in any file.
SourcePosition position_in_text(const std::string& text, Span span);

} // namespace probec
