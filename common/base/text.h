#pragma once

#include "common/base/ints.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <vector>

namespace probec {

constexpr size_t npos = std::string_view::npos;

bool is_space(char c);
// Printable ASCII that needs no escape in a string.
bool is_plain(char c);
bool is_digit(char c);
bool is_word(char c);
bool is_identifier(std::string_view text);

std::string_view trim(std::string_view text);
// Keeps empty pieces, so the result is never empty.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> words(std::string_view text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
// Joins the first `most` pieces with commas and says how many were left out.
std::string join_some(std::vector<std::string> pieces, size_t most);

// Base 0 accepts decimal, or hex after 0x.
std::optional<u64> parse_number(std::string_view text, int base = 0);
// Parses "1.5s", "20ms", "3us" or "2m" into nanoseconds.
std::optional<u64> parse_duration(std::string_view text);
// "1 site", "2 sites".
std::string counted(u64 count, std::string_view noun);

bool is_glob(std::string_view pattern);
// The text that every match of the glob begins with.
std::string literal_prefix(const std::string& pattern);
bool glob_matches(const std::string& pattern, const char* text);
// Whether `path` ends with `suffix`, in whole components.
bool path_ends_with(std::string_view path, std::string_view suffix);

struct Character {
    size_t size = 0; // 0 where the bytes are not UTF-8
    u32 code = 0;
};
Character first_character(std::string_view text);

// Escapes control characters and invalid UTF-8 as in C, to prevent terminal escape injection.
std::string printable(std::string_view text);
template <typename Integer>
void append_number(std::string& out, Integer number, int base = 10) {
    char digits[24];
    for (const char c :
         std::string_view(digits, std::to_chars(digits, std::end(digits), number, base).ptr))
        out += c;
}
inline void append_printable(std::string& out, std::string_view text) {
    if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '\\'; }))
        out += text;
    else
        out += printable(text);
}
// As `printable`, but newlines and tabs stay.
std::string printable_lines(std::string_view text);
// As `printable`, with backslashes and quotes escaped too, in double quotes.
std::string quoted(std::string_view text);
// Only invalid UTF-8 is replaced, by \xNN.
std::string valid_utf8(std::string_view text);

// "did you mean 'a' or 'b'?", or "" if no candidate is close to `name`.
std::string suggest(std::string_view name, const std::vector<std::string_view>& candidates);

} // namespace probec
