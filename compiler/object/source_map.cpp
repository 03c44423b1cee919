#include "compiler/object/source_map.h"

#include "common/base/text.h"

#include <algorithm>

namespace probec {
namespace {

struct Literal {
    std::string text;
    std::vector<size_t> offsets;
};

// Reads C's string literals, joining adjacent ones.
class LiteralScanner {
public:
    explicit LiteralScanner(std::string_view source) : source_(source) {}

    std::optional<Literal> next() {
        for (skip_blanks(); at_ < source_.size() && source_[at_] != '"'; skip_blanks())
            skip_token();
        if (at_ >= source_.size())
            return std::nullopt;
        Literal literal;
        size_t end = at_;
        for (; at_ < source_.size() && source_[at_] == '"'; skip_blanks())
            end = read_piece(literal);
        literal.offsets.push_back(end);
        return literal;
    }

private:
    [[nodiscard]] bool sees(std::string_view text) const {
        return at_ < source_.size() && source_.substr(at_).starts_with(text);
    }

    void skip_past(std::string_view end) {
        at_ = std::min(source_.find(end, at_ + 2), source_.size() - end.size()) + end.size();
    }

    bool skip_splice() {
        const size_t before = at_;
        if (sees("\\\n") || sees("\\\r\n"))
            at_ = source_.find('\n', at_) + 1;
        return at_ != before;
    }

    void skip_blanks() {
        while (at_ < source_.size()) {
            if (sees("/*"))
                skip_past("*/");
            else if (sees("//"))
                skip_past("\n");
            else if (is_space(source_[at_]))
                at_++;
            else if (!skip_splice())
                return;
        }
    }

    void skip_token() { at_ += sees("'\"'") || sees("'\\\"") ? 3U : 1U; }

    // Appends one quoted piece to `literal`, and returns the offset of its closing quote.
    size_t read_piece(Literal& literal) {
        for (at_++; at_ < source_.size() && source_[at_] != '"' && source_[at_] != '\n';) {
            if (skip_splice())
                continue;
            literal.offsets.push_back(at_);
            char c = source_[at_++];
            if (c == '\\' && at_ < source_.size()) {
                c = source_[at_++];
                if (const size_t known = std::string_view("ntr").find(c); known != npos)
                    c = "\n\t\r"[known];
            }
            literal.text += c;
        }
        return at_++;
    }

    std::string_view source_;
    size_t at_ = 0;
};

size_t offset_of_line(std::string_view source, u64 line) {
    size_t at = 0;
    for (; line > 1 && at < source.size(); line--)
        at = std::min(source.find('\n', at), source.size() - 1) + 1;
    return at;
}

} // namespace

SourceMap::SourceMap(Handler handler, std::string_view source)
    : handler_(std::move(handler)),
      source_(source.substr(source.starts_with("\xef\xbb\xbf") ? 3 : 0)) {
    // Find the SEC() string: the last matching literal that starts on or before the handler's line.
    const size_t limit = offset_of_line(source_, handler_.line + 1);
    LiteralScanner scanner(source_);
    for (auto literal = scanner.next(); literal && literal->offsets[0] < limit;
         literal = scanner.next())
        if (literal->text == handler_.section.substr(0, handler_.point_size.value_or(npos)))
            offsets_ = std::move(literal->offsets);
}

SourcePosition SourceMap::place_at(size_t offset, size_t width) const {
    const std::string_view before = source_.substr(0, offset);
    const size_t begin = before.rfind('\n') + 1;
    const std::string_view line =
        source_.substr(begin, source_.find_first_of("\r\n", offset) - begin);
    return {handler_.file, static_cast<size_t>(std::ranges::count(before, '\n')) + 1,
            offset - begin + 1, width, std::string(line)};
}

SourcePosition SourceMap::position_in_section(Span span) const {
    if (offsets_.empty()) {
        SourcePosition place = position_in_text(handler_.section, span);
        place.file =
            handler_.file + (handler_.line != 0 ? ':' + std::to_string(handler_.line) : "");
        return place;
    }
    if (handler_.point_size && span.begin >= *handler_.point_size)
        return position_of_use(handler_.section.substr(span.begin, span.size));
    const auto offset = [&](size_t index) {
        return offsets_[std::min(index, offsets_.size() - 1)];
    };
    const size_t last = span.begin + std::max<size_t>(span.size, 1) - 1;
    return place_at(offset(span.begin), offset(last) - offset(span.begin) + 1);
}

// The first mention, in a PROBE's body, of the variable that `argument` names.
SourcePosition SourceMap::position_of_use(std::string_view argument) const {
    argument.remove_prefix(argument.find_last_of("&@") + 1);
    const std::string_view name = argument.substr(0, argument.find_first_of("):?"));
    for (size_t at = source_.find(name, offsets_.back()); at != npos;
         at = source_.find(name, at + 1))
        if (const size_t end = at + name.size();
            !is_word(source_[at - 1]) && source_[at - 1] != '>' && source_[at - 1] != '.' &&
            (end == source_.size() || !is_word(source_[end])) &&
            std::ranges::count(source_.substr(offsets_.back() + 1, at - offsets_.back() - 1), '"') %
                    2 ==
                0)
            return place_at(at, name.size());
    return place_at(offsets_[0], offsets_.back() - offsets_[0]);
}

SourcePosition SourceMap::position_of_parameter(const std::string& name) const {
    if (offsets_.empty() || name.empty())
        return position_in_section({0, handler_.section.size()});
    const size_t body = source_.find('{', offsets_.back());
    for (size_t at = source_.find(name, offsets_.back()); at < body;
         at = source_.find(name, at + 1)) {
        const std::string_view after = trim(source_.substr(at + name.size(), 80));
        if (!is_word(source_[at - 1]) &&
            (after.starts_with(',') || after.starts_with(')') || after.starts_with('[')))
            return place_at(at, name.size());
    }
    return position_in_section({0, handler_.section.size()});
}

SourcePosition position_in_text(const std::string& text, Span span) {
    SourcePosition place{"", 0, span.begin + 1, span.size, text};
    std::ranges::replace_if(place.text, is_space, ' ');
    return place;
}

} // namespace probec
