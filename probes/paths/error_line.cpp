#include "probes/paths/error_line.h"

#include "common/base/text.h"
#include "probes/sites/function_source.h"
#include "probes/spec/spec.h"

#include <algorithm>

namespace probec {
namespace {

bool has_line(Tokens tokens, u64 line) {
    return !tokens.empty() && tokens.front().line <= line && line <= tokens.back().line;
}

// The statements that hold a line, from the function's body inwards.
std::vector<const Statement*> statements_at(const Statement& outer, u64 line) {
    std::vector<const Statement*> all{&outer};
    while (all.back()->kind == Statement::Kind::Block || !has_line(all.back()->head, line)) {
        const auto& children = all.back()->children;
        const auto inner = std::ranges::find_if(
            children, [&](const Statement& child) { return has_line(child.tokens, line); });
        if (inner == children.end())
            break;
        all.push_back(&*inner);
    }
    return all;
}

class LineFinder {
public:
    LineFinder(Tokens body, const std::vector<std::string>& names, u64 test)
        : body_(body), names_(names), test_(test), all_(lines_in(body)) {}

    [[nodiscard]] std::optional<ErrorLine> find() const {
        if (all_.size() <= 1)
            return all_.empty() ? std::nullopt : std::optional(ErrorLine{all_[0], true});
        const Statement file = parse_statement(body_);
        const Statement& own = *statements_at(file, test_).back();
        if (own.kind == Statement::Kind::Simple)
            if (const std::vector<u64> lines = lines_in(own.tokens); !lines.empty())
                return ErrorLine{lines[0], true};
        // The two branches of an `if`, or the statement after it, cannot be told apart here. So the
        // answer is certain only if just one of them gives the value.
        std::set<u64> found;
        if (own.kind == Statement::Kind::If)
            for (const Statement& branch : own.children)
                if (const u64 line = line_from(branch.tokens); line != 0)
                    found.insert(line);
        if (found.empty() && own.tokens.size() < body_.size())
            if (const u64 line = after(file, own); line != 0)
                found.insert(line);
        if (!found.empty())
            return ErrorLine{*found.begin(), found.size() == 1};
        const auto later = std::ranges::lower_bound(all_, test_);
        return ErrorLine{later != all_.end() ? *later : all_.back(), false};
    }

private:
    [[nodiscard]] bool names_value(Tokens tokens, size_t at) const {
        const bool is_compared = at >= 2 && (tokens[at - 2] == "==" || tokens[at - 2] == "!=" ||
                                             tokens[at - 2] == "case");
        const bool is_given = at >= 1 && (tokens[at - 1] == "return" || tokens[at - 1] == "=");
        return std::ranges::count(names_, tokens[at].text) != 0 &&
               (tokens[at].text.starts_with('E') ? !is_compared : is_given);
    }

    [[nodiscard]] std::vector<u64> lines_in(Tokens tokens) const {
        std::vector<u64> lines;
        for (size_t at = 0; at < tokens.size(); at++)
            if (names_value(tokens, at) && (lines.empty() || lines.back() != tokens[at].line))
                lines.push_back(tokens[at].line);
        return lines;
    }

    // The last line before the test that assigns the value, if nothing else is assigned there
    // since.
    [[nodiscard]] u64 assigned_before() const {
        u64 line = 0;
        for (size_t at = 3; at < body_.size() && body_[at].line < test_; at++) {
            size_t start = at;
            while (start > 0 && body_[start].line == body_[at].line && body_[start] != "=")
                start--;
            if (names_value(body_, at) && body_[start] == "=" && !is_given_up_before_test(at))
                line = body_[at].line;
        }
        return line;
    }

    // As in `err = -EINVAL; goto out;`.
    [[nodiscard]] bool is_given_up_before_test(size_t at) const {
        while (at + 1 < body_.size() && body_[at] != ";")
            at++;
        return at + 1 < body_.size() &&
               (body_[at + 1] == "goto" || body_[at + 1] == "break" || body_[at + 1] == "return");
    }

    // Follows statements that run in a row, up to the value or to a way out. 0 if it meets neither.
    [[nodiscard]] u64 line_from(Tokens tokens, bool may_jump = true) const {
        for (size_t at = 0; at < tokens.size(); at++) {
            const Token& token = tokens[at];
            if (names_value(tokens, at))
                return token.line;
            if (token == "if" || token == "switch")
                return may_jump ? 0 : assigned_before();
            if (token == "goto" && at + 1 < tokens.size() && may_jump)
                for (size_t label = 1; label + 1 < body_.size(); label++)
                    if (body_[label] == tokens[at + 1] && body_[label + 1] == ":")
                        return line_from(body_.subspan(label), false);
            const bool returns_variable =
                token == "return" && at + 2 < tokens.size() && is_identifier(tokens[at + 1].text) &&
                (tokens[at + 2] == ";" || tokens[at + 2] == "?" || tokens[at + 1] == "ERR_PTR") &&
                !names_value(tokens, at + 1) &&
                lines_in(tokens.subspan(at, std::min<size_t>(6, tokens.size() - at))).empty();
            if (token == "break" || returns_variable)
                return assigned_before();
            if (token == ";" && at > 0 &&
                std::ranges::count(tokens.first(at), "return", &Token::text) != 0)
                return 0;
        }
        return 0;
    }

    // For a switch, its default. Otherwise what follows the statement.
    [[nodiscard]] u64 after(const Statement& file, const Statement& own) const {
        const Token* next = own.tokens.data() + own.tokens.size();
        for (const Statement* outer : statements_at(file, test_))
            if (outer->kind == Statement::Kind::Loop && outer->head[0] == "switch" &&
                own.kind != Statement::Kind::If)
                if (const auto label = std::ranges::find(outer->tokens, "default", &Token::text);
                    label != outer->tokens.end())
                    next = &*label;
        return line_from(body_.subspan(static_cast<size_t>(next - body_.data())));
    }

    Tokens body_;
    const std::vector<std::string>& names_;
    u64 test_;
    std::vector<u64> all_;
};

} // namespace

std::optional<ErrorLine> error_line(const Function& function, const SourceLevel& test,
                                    const std::vector<std::string>& names) {
    const auto source = FunctionSource::of(function, test.instance);
    return source ? LineFinder(source->body(), names, test.line).find() : std::nullopt;
}

std::optional<TestText> test_text(const Function& function, const SourceLevel& test) {
    constexpr size_t most_operands = 8;
    const auto source = FunctionSource::of(function, test.instance);
    if (!source || !has_line(source->body(), test.line))
        return std::nullopt;
    const Statement file = parse_statement(source->body());
    const Statement& own = *statements_at(file, test.line).back();
    const Tokens tokens = own.kind == Statement::Kind::Simple ? own.tokens
                          : has_line(own.head, test.line)     ? own.head
                                                              : own.tail;
    if (!has_line(tokens, test.line))
        return TestText{test.line, test.line};
    TestText text{tokens.front().line, tokens.back().line};
    for (size_t at = 0; at < tokens.size() && text.operands.size() < most_operands; at++) {
        if (!is_identifier(tokens[at].text) || is_in_capitals(tokens[at].text) ||
            (at > 0 &&
             (tokens[at - 1] == "->" || tokens[at - 1] == "." || tokens[at - 1] == "struct")) ||
            std::ranges::count(
                words("return case default sizeof struct unsigned int long true false current"),
                tokens[at].text) != 0)
            continue;
        std::string path(tokens[at].text);
        for (; at + 2 < tokens.size() && (tokens[at + 1] == "->" || tokens[at + 1] == "."); at += 2)
            path += std::string(tokens[at + 1].text) + std::string(tokens[at + 2].text);
        if ((at + 1 == tokens.size() || tokens[at + 1] != "(") &&
            std::ranges::count(text.operands, path) == 0)
            text.operands.push_back(path);
    }
    return text;
}

} // namespace probec
