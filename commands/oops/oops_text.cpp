#include "commands/oops/oops_text.h"

#include "common/base/text.h"

#include <algorithm>

namespace probec {
namespace {

// As in "vfs_read+0x12/0x340", perhaps after a segment.
std::optional<OopsFrame> frame_in(std::string_view word) {
    word = word.substr(0, word.find_last_not_of(",)") + 1);
    word = word.substr(word.find_last_of(":(") + 1);
    const size_t plus = word.find("+0x");
    const size_t slash = word.find("/0x");
    if (plus == 0 || plus == npos || slash == npos || slash < plus)
        return std::nullopt;
    const auto offset = parse_number(word.substr(plus + 1, slash - plus - 1));
    const auto size = parse_number(word.substr(slash + 1));
    if (!offset || !size)
        return std::nullopt;
    return OopsFrame{std::string(word.substr(0, plus)), *offset, *size};
}

std::optional<u64> register_in(std::string_view word) {
    constexpr size_t digits = 16;
    word = word.substr(word.find(':') + 1);
    return word.size() == digits ? parse_number(word, 16) : std::nullopt;
}

bool begins_with_tag(std::string_view text) {
    const size_t end = text.find(text.starts_with('<') ? '>' : ']');
    return (text.starts_with('[') || text.starts_with('<')) && end != npos &&
           std::ranges::any_of(text.substr(0, end), is_digit) && (text[0] == '<' || text[1] < 'a');
}

// The words of a line, without what syslog or printk put before it.
std::vector<std::string_view> own_words(std::string_view line) {
    if (const size_t tag = line.find(" kernel: "); tag != npos)
        line = line.substr(tag + 8);
    while (begins_with_tag(line = trim(line)))
        line = line.substr(line.find(line[0] == '<' ? '>' : ']') + 1);
    return words(line);
}

// A terminal wraps lines at its width, in the middle of a word if need be. A mail is wrapped
// between words, which does no harm.
std::vector<std::string> unwrapped_lines(std::string_view text) {
    std::vector<std::string_view> given = split(text, '\n');
    size_t width = 0;
    for (std::string_view& line : given) {
        line = line.substr(0, line.find('\r'));
        while (line.starts_with('>') || line.starts_with('|'))
            line.remove_prefix(line.substr(1).starts_with(' ') ? 2 : 1);
        width = std::max(width, line.size());
    }
    const auto is_whole = [](std::string_view word) { return frame_in(word) || register_in(word); };
    std::vector<std::string> lines;
    for (size_t i = 0; i < given.size(); i++) {
        const auto before = i != 0 && given[i - 1].size() == width
                                ? words(lines.back())
                                : std::vector<std::string_view>{};
        const auto own = words(given[i]);
        // The longest line need not have been wrapped: then it ends with a whole word, or many
        // bytes of code.
        const bool is_own_line =
            before.empty() || own.empty() || begins_with_tag(given[i]) ||
            given[i].find(" kernel: ") != npos ||
            (own[0].ends_with(':') && (is_whole(before.back()) || own[0] == "RSP:"));
        if (is_own_line)
            lines.emplace_back();
        lines.back() += given[i];
    }
    return lines;
}

std::vector<std::string> words_of_oops(std::string_view text) {
    std::vector<std::string> all;
    for (const std::string& line : unwrapped_lines(text))
        for (const std::string_view word : own_words(line))
            all.emplace_back(word);
    return all;
}

// As in "RAX:", "R08:" and "x29:". arm64's shorter names are followed by a space.
const Register* register_named(std::string name, const Arch& arch) {
    std::ranges::transform(name, name.begin(),
                           [](u8 c) { return static_cast<char>(std::tolower(c)); });
    name.erase(name.find_last_not_of(':') + 1);
    if (name.starts_with("r0"))
        name.erase(1, 1);
    return arch.find_register(name);
}

bool is_release(std::string_view word) {
    const auto parts = split(word, '.');
    return parts.size() >= 3 && parse_number(parts[0], 10) && parse_number(parts[1], 10);
}

} // namespace

Oops parse_oops(std::string_view text, const Arch& arch) {
    std::vector<std::string> all = words_of_oops(text);
    std::erase(all, ":");
    Oops oops;
    std::optional<size_t> trapped; // the frame whose registers follow
    bool follows_taint = false;
    for (size_t at = 0; at < all.size(); at++) {
        const std::string before = at != 0 ? all[at - 1] : "";
        const Register* named = register_named(before, arch);
        const bool is_counter = named != nullptr && named->number == arch.program_counter;
        follows_taint |= before == "tainted" || before == "Tainted:";
        if (follows_taint && oops.release.empty() && is_release(all[at]))
            oops.release = all[at];
        if (is_counter)
            trapped.reset(); // those of user space come last
        if (auto frame = frame_in(all[at])) {
            if (const std::string next = at + 1 < all.size() ? all[at + 1] : "";
                next.starts_with('['))
                frame->module = next.substr(1, next.find(']') - 1);
            frame->is_reliable = before != "?";
            frame->is_exact = is_counter;
            // A warning's first line names the place too.
            if (is_counter && !oops.frames.empty() && !oops.frames.back().is_exact &&
                oops.frames.back().symbol == frame->symbol &&
                oops.frames.back().offset == frame->offset)
                oops.frames.pop_back();
            trapped = is_counter ? std::optional(oops.frames.size()) : trapped;
            oops.frames.push_back(std::move(*frame));
        } else if (const auto value =
                       named != nullptr && trapped ? register_in(all[at]) : std::nullopt) {
            oops.frames[*trapped].registers.try_emplace(named->number, *value);
        }
    }
    return oops;
}

} // namespace probec
