#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

#include <algorithm>

namespace probec {

// Scans one span of a spec's text, and tracks the position for an error's caret.
class Cursor {
public:
    Cursor(std::string_view text, Span where)
        : text_(text.substr(0, where.begin + where.size)), at_(where.begin) {}

    [[nodiscard]] bool done() const { return at_ >= text_.size(); }
    [[nodiscard]] size_t at() const { return at_; }
    [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }
    [[nodiscard]] char peek() const { return done() ? '\0' : text_[at_]; }
    [[nodiscard]] Span since(size_t begin) const { return {begin, at_ - begin}; }

    void move_to(size_t position) { at_ = position; }

    bool accept(std::string_view token) {
        const bool there = rest().starts_with(token);
        at_ += there ? token.size() : 0;
        return there;
    }

    // As `accept`, unless `token` only begins a longer word.
    bool accept_word(std::string_view token) {
        return !(rest().size() > token.size() && is_word(rest()[token.size()])) && accept(token);
    }

    template <typename Predicate>
    std::string_view take_while(Predicate wanted) {
        const std::string_view taken(rest().begin(), std::ranges::find_if_not(rest(), wanted));
        at_ += taken.size();
        return taken;
    }

    std::string_view word() { return take_while(is_word); }
    void skip_space() { take_while(is_space); }

    u64 number(const std::string& what, const std::string& note) {
        const size_t begin = at_;
        const auto value = parse_number(word());
        if (!value)
            fail_at(since(begin), "expected " + what, note);
        return *value;
    }

    [[noreturn]] void fail(std::string message, std::string note) const {
        fail_at({at_, 1}, std::move(message), std::move(note));
    }

private:
    std::string_view text_;
    size_t at_;
};

} // namespace probec
