#include "compiler/patch/syntax.h"

#include "common/base/error.h"
#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

bool is_among(std::string_view word, std::string_view choices) {
    return std::ranges::count(words(choices), word) != 0;
}

// The size of the comment or the literal that begins `text`, or 0.
size_t enclosed_size(std::string_view text) {
    const char after_slash = text[0] == '/' && text.size() > 1 ? text[1] : '\0';
    if (after_slash == '*')
        return std::min(text.find("*/", 2), text.size() - 2) + 2;
    if (after_slash == '/')
        return std::min(text.find('\n'), text.size());
    if (text[0] != '"' && text[0] != '\'')
        return 0;
    size_t at = 1;
    while (at < text.size() && text[at] != text[0] && text[at] != '\n')
        at += text[at] == '\\' ? 2U : 1U;
    return std::min(at + (at < text.size() && text[at] == text[0] ? 1 : 0), text.size());
}

// An operator's second character repeats the first, or is `=`, or makes an arrow.
size_t operator_size(std::string_view text) {
    if (text.size() == 1 || (text[1] != text[0] && text[1] != '=' && text[1] != '>'))
        return 1;
    static const auto operators =
        words("<<= >>= -> ++ -- << >> <= >= == != && || += -= *= /= %= &= |= ^=");
    const auto found = std::ranges::find_if(operators, [&](std::string_view sign) {
        return sign[0] == text[0] && text.starts_with(sign);
    });
    return found != operators.end() ? found->size() : 1;
}

size_t token_size(std::string_view text) {
    if (is_word(text[0]))
        return static_cast<size_t>(std::ranges::find_if_not(text, is_word) - text.begin());
    if (const size_t size = enclosed_size(text))
        return size;
    if (text[0] != '#')
        return operator_size(text);
    size_t at = 1;
    while (at < text.size() && text[at] != '\n')
        at += text[at] != '\\' ? std::max<size_t>(enclosed_size(text.substr(at)), 1)
              : text.substr(at + 1).starts_with("\r\n") ? 3
                                                        : 2;
    return std::min(at, text.size());
}

// It accepts anything, since branches of an #if can leave brackets unbalanced.
class StatementParser {
public:
    explicit StatementParser(Tokens tokens) : tokens_(tokens) {}

    Statement statement(int depth = 0) {
        constexpr int deepest = 500;
        if (depth > deepest)
            fail(
                fmt::format("the statement on line {} is nested too deeply", tokens_[at_ - 1].line),
                "probe it with a script");
        const size_t begin = at_;
        Statement made{kind_ahead()};
        const bool is_do = next() == "do";
        skip_head(made.kind);
        made.head = since(begin);
        if (made.kind == Statement::Kind::Block)
            while (at_ < tokens_.size() && !accept("}"))
                made.children.push_back(statement(depth + 1));
        if (made.kind == Statement::Kind::If || made.kind == Statement::Kind::Loop)
            made.children.push_back(body(depth));
        if (made.kind == Statement::Kind::If && is_else_ahead())
            made.children.push_back(else_branch(depth));
        const size_t end = at_;
        if (is_do)
            skip_past(";");
        made.tail = since(end);
        made.tokens = since(begin);
        return made;
    }

private:
    [[nodiscard]] std::string_view next(size_t ahead = 0) const {
        return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead].text : "";
    }
    [[nodiscard]] Tokens since(size_t begin) const { return tokens_.subspan(begin, at_ - begin); }

    bool accept(std::string_view text) {
        const bool there = at_ < tokens_.size() && next() == text;
        at_ += there ? 1 : 0;
        return there;
    }

    void skip_past(std::string_view end) {
        for (int depth = 0; at_ < tokens_.size() && (depth > 0 || next() != "}");) {
            const Token& token = tokens_[at_++];
            if (depth += nesting_of(token); depth <= 0 && token == end)
                return;
        }
    }

    // A label belongs to the statement after it, so the two become a block.
    Statement body(int depth) {
        const size_t begin = at_;
        Statement first = statement(depth + 1);
        if (first.kind != Statement::Kind::Label && first.kind != Statement::Kind::Directive)
            return first;
        Statement both{.kind = Statement::Kind::Block,
                       .children = {std::move(first), body(depth + 1)}};
        both.tokens = since(begin);
        return both;
    }

    [[nodiscard]] bool is_else_ahead() const {
        size_t ahead = 0;
        while (next(ahead).starts_with('#'))
            ahead++;
        return next(ahead) == "else";
    }

    // The directives before `else` become part of its branch.
    Statement else_branch(int depth) {
        const size_t begin = at_;
        if (accept("else"))
            return body(depth);
        Statement both{.kind = Statement::Kind::Block,
                       .children = {statement(depth + 1), else_branch(depth + 1)}};
        both.tokens = since(begin);
        return both;
    }

    Statement::Kind kind_ahead() {
        using enum Statement::Kind;
        if (next().starts_with('#'))
            return Directive;
        if (next() == "{")
            return Block;
        if (next() == "if")
            return If;
        if (is_among(next(), "for while switch do"))
            return Loop;
        if (next() == "case" || (is_identifier(next()) && next(1) == ":"))
            return Label;
        if (!is_identifier(next()) || next(1) != "(" ||
            is_among(next(), "return sizeof typeof __typeof__ __attribute__ asm"))
            return Simple;
        const size_t begin = at_;
        skip_past(")");
        const bool has_body = next() == "{" || is_identifier(next()) ||
                              (tokens_[begin].text.find("for_each") != npos && next() != ";");
        at_ = begin;
        return has_body ? Loop : Simple;
    }

    void skip_head(Statement::Kind kind) {
        using enum Statement::Kind;
        if (kind == Directive || kind == Block || next() == "do")
            at_++;
        else
            skip_past(kind == Label ? ":" : kind == Simple ? ";" : ")");
    }

    Tokens tokens_;
    size_t at_ = 0;
};

// The first function, declaration or directive of `rest`. A brace in column 1 always ends one.
Statement outer_statement(Tokens rest) {
    if (rest[0].is_directive())
        return {Statement::Kind::Directive, rest.first(1), rest.first(1)};
    size_t body = 0;
    size_t size = 0;
    bool has_initialiser = false;
    for (int depth = 0; size < rest.size();) {
        const Token& token = rest[size++];
        has_initialiser |= depth == 0 && token == "=";
        if (depth == 0 && token == "{" && body == 0 && !has_initialiser && size > 1 &&
            rest[size - 2] == ")")
            body = size - 1;
        depth = token == "}" && token.column == 1 ? 0 : depth + nesting_of(token);
        if (depth <= 0 && token == (body != 0 ? "}" : ";"))
            break;
    }
    if (body == 0)
        return {Statement::Kind::Simple, rest.first(size), rest.first(size)};
    Statement block = StatementParser(rest.subspan(body, size - body)).statement();
    const Tokens tail = rest.first(size).subspan(body + block.tokens.size());
    return {
        Statement::Kind::Function, rest.first(size), rest.first(body), tail, {std::move(block)}};
}

} // namespace

int nesting_of(const Token& token) {
    const char sign = token.text.size() == 1 ? token.text[0] : ' ';
    return (sign == '(' || sign == '[' || sign == '{') -
           (sign == ')' || sign == ']' || sign == '}');
}

bool is_jump(const Token& token) {
    return token == "return" || token == "goto" || token == "break" || token == "continue";
}

std::vector<Token> tokenise(std::string_view text) {
    constexpr size_t usual_bytes_per_token = 5;
    std::vector<Token> tokens;
    tokens.reserve(text.size() / usual_bytes_per_token);
    for (Token place{"", 1, 1}; !text.empty();) {
        if (is_space(text[0]) || text[0] == '\\') {
            place.line += text[0] == '\n';
            place.column = text[0] == '\n' ? 1 : place.column + 1;
            text.remove_prefix(1);
            continue;
        }
        place.text = text.substr(0, token_size(text));
        if (text[0] != '/' || (!text.starts_with("/*") && !text.starts_with("//")))
            tokens.push_back(place);
        const size_t last_break = place.text.rfind('\n');
        place.line += static_cast<u64>(std::ranges::count(place.text, '\n'));
        place.column =
            last_break == npos ? place.column + place.text.size() : place.text.size() - last_break;
        text.remove_prefix(place.text.size());
    }
    return tokens;
}

std::vector<Token> directives_in(std::string_view text) {
    std::vector<Token> directives;
    u64 line = 1;
    for (size_t at = 0; at < text.size(); at++) {
        const char c = text[at];
        line += c == '\n';
        if (c != '#' && c != '/' && c != '"' && c != '\'')
            continue;
        const std::string_view token = text.substr(at, token_size(text.substr(at)));
        if (c == '#')
            directives.push_back({token, line});
        line += static_cast<u64>(std::ranges::count(token, '\n'));
        at += token.size() - 1;
    }
    return directives;
}

Statement parse_statement(Tokens tokens) {
    return StatementParser(tokens).statement();
}

Statement parse_file(Tokens tokens) {
    Statement file{Statement::Kind::Block, tokens};
    while (!tokens.empty())
        tokens = tokens.subspan(file.children.emplace_back(outer_statement(tokens)).tokens.size());
    return file;
}

std::string_view function_name(const Statement& function) {
    const auto bracket = std::ranges::find(function.head, "(", &Token::text);
    const std::string_view name = bracket - function.head.begin() >= 2 ? bracket[-1].text : "";
    return name.starts_with("__attribute") || name == "__printf" ||
                   std::ranges::none_of(name, [](char c) { return c >= 'a'; })
               ? ""
               : name;
}

std::string_view source_of(Tokens tokens) {
    return tokens.empty() ? ""
                          : std::string_view(tokens.front().text.begin(), tokens.back().text.end());
}

std::pair<std::string_view, std::string_view> directive_parts(const Token& directive) {
    const std::string_view text = trim(directive.text.substr(1));
    const std::string_view name(text.begin(), std::ranges::find_if_not(text, is_word));
    const std::string_view rest = trim(text.substr(name.size()));
    return {name, name == "include"
                      ? rest.substr(0, rest.find_first_of("\">", 1) + 1)
                      : std::string_view(rest.begin(), std::ranges::find_if_not(rest, is_word))};
}

std::vector<std::string_view> declared_names(const Statement& statement) {
    const Tokens tokens = statement.tokens;
    if (statement.kind != Statement::Kind::Simple || tokens.size() < 3 ||
        !is_identifier(tokens[0].text) || is_among(tokens[0].text, "return goto sizeof asm") ||
        !(is_identifier(tokens[1].text) || tokens[1] == "*"))
        return {};
    std::vector<std::string_view> names;
    bool in_initialiser = false;
    int depth = 0;
    for (size_t i = 1; i + 1 < tokens.size(); i++) {
        depth += nesting_of(tokens[i]);
        in_initialiser = depth == 0 && (tokens[i] == "=" || tokens[i] == ",") ? tokens[i] == "="
                                                                              : in_initialiser;
        if (depth == 0 && !in_initialiser && is_identifier(tokens[i].text) &&
            is_among(tokens[i + 1].text, "= , ; [ __free"))
            names.push_back(tokens[i].text);
    }
    return names;
}

} // namespace probec
