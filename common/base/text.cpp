#include "common/base/text.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <cmath>
#include <numeric>
#include <set>

namespace probec {
namespace {

// C0 and C1 controls, Unicode line separators, and bidirectional overrides and isolates.
bool steers_display(u32 code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

enum class Escape : u8 { Invalid, Controls, Quotes };

std::string escape(std::string_view text, Escape level) {
    if (std::ranges::all_of(text, is_plain))
        return std::string(text);
    std::string out;
    out.reserve(text.size());
    while (!text.empty()) {
        const auto [size, code] = first_character(text);
        const std::string_view bytes = text.substr(0, std::max<size_t>(size, 1));
        text.remove_prefix(bytes.size());
        if (size != 0 && (level == Escape::Invalid || !steers_display(code))) {
            if (level == Escape::Quotes && (code == '"' || code == '\\'))
                out += '\\';
            out += bytes;
        } else if (code == '\n') {
            out += "\\n";
        } else if (code == '\t') {
            out += "\\t";
        } else {
            for (const char byte : bytes)
                out += fmt::format("\\x{:02x}", static_cast<u8>(byte));
        }
    }
    return out;
}

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.size(); j++) {
            const size_t best =
                std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row.back();
}

} // namespace

bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

bool is_plain(char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool is_word(char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool is_identifier(std::string_view text) {
    return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word);
}

std::string_view trim(std::string_view text) {
    while (!text.empty() && is_space(text.front()))
        text.remove_prefix(1);
    while (!text.empty() && is_space(text.back()))
        text.remove_suffix(1);
    return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    for (size_t end = text.find(separator); end != std::string_view::npos;
         end = text.find(separator)) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    pieces.push_back(text);
    return pieces;
}

std::vector<std::string_view> words(std::string_view text) {
    std::vector<std::string_view> found;
    for (text = trim(text); !text.empty(); text = trim(text.substr(found.back().size())))
        found.emplace_back(text.begin(), std::ranges::find_if(text, is_space));
    return found;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
    std::string out;
    for (const std::string& piece : pieces) {
        if (&piece != pieces.data())
            out += separator;
        out += piece;
    }
    return out;
}

std::string join_some(std::vector<std::string> pieces, size_t most) {
    if (pieces.size() <= most)
        return join(pieces, ", ");
    const size_t rest = pieces.size() - most;
    pieces.resize(most);
    return fmt::format("{} and {} more", join(pieces, ", "), rest);
}

std::optional<u64> parse_number(std::string_view text, int base) {
    if (base != 10 && (text.starts_with("0x") || text.starts_with("0X"))) {
        text.remove_prefix(2);
        base = 16;
    }
    u64 value = 0;
    const char* first = text.data();
    const char* last = first + text.size();
    const auto [stop, error] = std::from_chars(first, last, value, base == 0 ? 10 : base);
    if (error != std::errc() || stop != last)
        return std::nullopt;
    return value;
}

std::optional<u64> parse_duration(std::string_view text) {
    constexpr std::pair<std::string_view, double> units[] = {
        {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}};
    constexpr double longest = 1e18;
    double count = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    for (const auto& [unit, size] : units)
        if (error == std::errc() && std::string_view(end, text.end()) == unit && count >= 0 &&
            count * size < longest)
            return static_cast<u64>(std::llround(count * size));
    return std::nullopt;
}

std::string counted(u64 count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string literal_prefix(const std::string& pattern) {
    return pattern.substr(0, pattern.find_first_of("*?[\\"));
}

bool is_glob(std::string_view pattern) {
    return pattern.find_first_of("*?[") != std::string_view::npos;
}

bool glob_matches(const std::string& pattern, const char* text) {
    return fnmatch(pattern.c_str(), text, 0) == 0;
}

bool path_ends_with(std::string_view path, std::string_view suffix) {
    while (suffix.starts_with("./"))
        suffix.remove_prefix(2);
    return path.ends_with(suffix) &&
           (path.size() == suffix.size() || path[path.size() - suffix.size() - 1] == '/');
}

Character first_character(std::string_view text) {
    const u32 lead = static_cast<u8>(text[0]);
    if (lead < 0x80)
        return {1, lead};
    const size_t size = size_t{1} + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
    if (size == 1 || lead >= 0xf8 || size > text.size())
        return {};
    u32 code = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return {};
        code = code << 6 | static_cast<u32>(text[i] & 0x3f);
    }
    constexpr u32 least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (code < least[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return {};
    return {size, code};
}

std::string printable(std::string_view text) {
    return escape(text, Escape::Controls);
}

std::string printable_lines(std::string_view text) {
    std::string out;
    for (size_t at = 0; (at = text.find_first_of("\n\t")) != std::string_view::npos;
         text.remove_prefix(at + 1))
        out += printable(text.substr(0, at)) + text[at];
    return out + printable(text);
}

std::string quoted(std::string_view text) {
    return '"' + escape(text, Escape::Quotes) + '"';
}

std::string valid_utf8(std::string_view text) {
    return escape(text, Escape::Invalid);
}

std::string suggest(std::string_view name, const std::vector<std::string_view>& candidates) {
    const size_t reach = std::clamp<size_t>((name.size() + 2) / 3, 1, 3);
    std::set<std::pair<size_t, std::string_view>> near;
    for (const std::string_view candidate : candidates) {
        const size_t gap =
            std::max(name.size(), candidate.size()) - std::min(name.size(), candidate.size());
        const size_t distance = gap <= reach ? edit_distance(name, candidate) : gap;
        if (distance != 0 && distance <= reach && distance < name.size())
            near.emplace(distance, candidate);
        else if (gap != 0 && name.size() >= 3 && candidate.find(name) != std::string_view::npos)
            near.emplace(reach + gap, candidate);
    }
    std::vector<std::string> names;
    for (const auto& [distance, candidate] : near)
        if (names.size() < 3 && distance <= near.begin()->first + 1)
            names.push_back(fmt::format("'{}'", candidate));
    return names.empty() ? "" : fmt::format("did you mean {}?", join(names, " or "));
}

} // namespace probec
