#pragma once

#include <string>

namespace probec {

enum class Style : char { Strong = '1', Faint = '2', Warning = 'w', Accent = 'a' };

inline void append_styled(std::string& out, std::string_view text, Style style, bool colour) {
    if (!colour) {
        out += text;
        return;
    }
    out += "\x1b[";
    out += style == Style::Warning  ? "33"
           : style == Style::Accent ? "36"
                                    : std::string(1, static_cast<char>(style));
    out += 'm';
    out += text;
    out += "\x1b[m";
}

} // namespace probec
