#include "compiler/patch/additions.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "compiler/patch/added_code.h"

#include <fmt/core.h>

#include <algorithm>

namespace probec {
namespace {

using Statements = std::span<const Statement>;
using Anchors = std::vector<Anchor>;

// A branch without braces is like a block of that one statement.
Statements statements_in(const Statement& body) {
    return body.kind == Statement::Kind::Block ? Statements(body.children) : Statements(&body, 1);
}

bool has_same_head(const Statement& old, const Statement& now) {
    return old.kind == now.kind && std::ranges::equal(old.head, now.head) &&
           std::ranges::equal(old.tail, now.tail);
}

bool extends(const Statement& old, const Statement& now);

// For each of `old`, the first of `now` that extends it, as far as there is one.
std::vector<size_t> pair_up(Statements old, Statements now) {
    std::vector<size_t> pairs;
    for (size_t i = 0; i < now.size() && pairs.size() < old.size(); i++)
        if (extends(old[pairs.size()], now[i]))
            pairs.push_back(i);
    return pairs;
}

bool extends_all(Statements old, Statements now) {
    return pair_up(old, now).size() == old.size();
}

bool extends(const Statement& old, const Statement& now) {
    if (!has_same_head(old, now))
        return false;
    if (old.kind == Statement::Kind::Block)
        return extends_all(old.children, now.children);
    for (size_t i = 0; i < old.children.size(); i++)
        if (i >= now.children.size() ||
            !extends_all(statements_in(old.children[i]), statements_in(now.children[i])))
            return false;
    return true;
}

bool has_no_code(const Statement& statement) {
    return statement.kind == Statement::Kind::Directive || statement.tokens.size() <= 1 ||
           (!declared_names(statement).empty() &&
            (statement.tokens[0] == "static" || !mentions(statement.tokens, "=")));
}

bool is_assignment(const Token& token) {
    return token == "++" || token == "--" ||
           (token.text.ends_with('=') && token != "==" && token != "!=" && token != "<=" &&
            token != ">=");
}

class Comparison {
public:
    Comparison(const std::string& path, const Statement& before) : path_(path), before_(before) {}

    // `start` has the places that are as good as the start of `old`.
    void compare(Statements old, Statements now, const Anchors& start, const Token& place) {
        const std::vector<size_t> pairs = pair_up(old, now);
        if (pairs.size() < old.size())
            refuse_change(old[pairs.size()], now.subspan(pairs.empty() ? 0 : pairs.back() + 1),
                          place);
        Anchors here = start; // earlier places that are as good as this one
        for (size_t i = 0, next = 0; i <= old.size(); i++) {
            const size_t end = i < old.size() ? pairs[i] : now.size();
            if (next < end)
                add(now.subspan(next, end - next), old, i, here, place);
            if (i < old.size() && !std::ranges::equal(old[i].tokens, now[end].tokens))
                descend(old[i], now[end], here);
            if (i < old.size())
                here = anchors_past(old[i], now[end], std::move(here));
            next = end + 1;
        }
    }

    std::vector<Addition> additions;

private:
    [[noreturn]] void refuse_change(const Statement& old, Statements rest, const Token& place) {
        // If it is still there, the change is inside it.
        if (const auto now = std::ranges::find_if(
                rest, [&](const Statement& one) { return has_same_head(old, one); });
            now != rest.end())
            descend(old, *now, {});
        const std::string_view text = source_of(old.head.empty() ? old.tokens : old.head);
        fail_at_token(
            path_, old.tokens.empty() ? place : old.tokens[0],
            fmt::format("the patch changes or removes '{}'", text.substr(0, text.find('\n'))),
            "probec can only add statements; for this change, rebuild");
    }

    void descend(const Statement& old, const Statement& now, Anchors start) {
        if (old.kind == Statement::Kind::Function) {
            function_ = &old;
            start = function_name(old).empty() ? Anchors{} : Anchors{{Anchor::Kind::Entry}};
        }
        if (old.kind == Statement::Kind::If && begins_its_line(old))
            start.insert(start.begin(), {Anchor::Kind::Line, old.tokens[0].line});
        if (old.kind == Statement::Kind::Block) {
            compare(old.children, now.children, start, old.tokens[0]);
            return;
        }
        for (size_t i = 0; i < std::max(old.children.size(), now.children.size()); i++) {
            Anchors inner = old.kind == Statement::Kind::Function ||
                                    (old.kind == Statement::Kind::If && can_be_repeated(old.head))
                                ? start
                                : Anchors{};
            for (Anchor& anchor : inner)
                if (old.kind == Statement::Kind::If)
                    anchor.tests.push_back({now.head.subspan(1), i == 0});
            compare(i < old.children.size() ? statements_in(old.children[i]) : Statements(),
                    i < now.children.size() ? statements_in(now.children[i]) : Statements(), inner,
                    old.tokens[0]);
        }
        if (old.kind == Statement::Kind::Function)
            function_ = nullptr;
    }

    // Control passes `if (a) return;` just when `a` is false, so the places before it still serve.
    [[nodiscard]] Anchors anchors_past(const Statement& old, const Statement& now,
                                       Anchors before) const {
        constexpr size_t most_tests = 4;
        if (has_no_code(old) && old.kind != Statement::Kind::Directive)
            return before;
        const Statements branch = old.kind == Statement::Kind::If && old.children.size() == 1
                                      ? statements_in(old.children[0])
                                      : Statements();
        if (branch.size() != 1 || branch[0].tokens.empty() || !is_jump(branch[0].tokens[0]) ||
            !can_be_repeated(old.head))
            return {};
        if (begins_its_line(old))
            before.insert(before.begin(), {Anchor::Kind::Line, old.tokens[0].line});
        std::erase_if(before,
                      [](const Anchor& anchor) { return anchor.tests.size() >= most_tests; });
        for (Anchor& anchor : before)
            anchor.tests.push_back({now.head.subspan(1), false});
        return before;
    }

    // Whether no other statement begins before it on its line, which a probe there would stand for.
    static bool begins_its_line(const Statement& statement) {
        const Token* token = statement.tokens.data();
        while (token[-1].line == token->line && (token[-1] == "else" || token[-1] == "}"))
            token--;
        return token[-1].line != token->line;
    }

    // Whether evaluating a condition once more has no effect, as far as this file shows.
    [[nodiscard]] bool can_be_repeated(Tokens condition) const {
        return std::ranges::none_of(condition, [&](const Token& token) {
            return is_assignment(token) || token.is_directive() ||
                   token.text.find("WARN") != npos ||
                   std::ranges::any_of(before_.children, [&](const Statement& one) {
                       return one.kind == Statement::Kind::Function && token == function_name(one);
                   });
        });
    }

    // At a return probe, parameters have their values from the entry, and there are no locals.
    [[nodiscard]] bool suits_return_probe(Statements added) const {
        const Tokens body = function_->children[0].tokens;
        for (size_t i = 1; i + 1 < body.size(); i++)
            if (is_identifier(body[i].text) && body[i - 1] != "->" && body[i - 1] != "." &&
                (is_assignment(body[i + 1]) || body[i - 1] == "++" || body[i - 1] == "--" ||
                 body[i - 1] == "&") &&
                mentions(function_->head, body[i].text) &&
                std::ranges::any_of(added, [&](const Statement& one) {
                    return mentions(one.tokens, body[i].text);
                }))
                return false;
        return !function_name(*function_).empty() && !mentions(body, "return");
    }

    void anchor_at_next(Addition& addition, Statements following) const {
        for (const Statement& next : following) {
            if (next.kind == Statement::Kind::Directive &&
                directive_parts(next.tokens[0]).first.starts_with("el"))
                break;
            if (has_no_code(next))
                continue;
            if (next.kind == Statement::Kind::Block)
                anchor_at_next(addition, next.children);
            else if (next.kind == Statement::Kind::Label)
                addition.obstacle = "it is before a label, which other paths reach too";
            else if (!begins_its_line(next))
                addition.obstacle = "the next statement shares its line with an earlier one";
            else
                addition.anchors.push_back({Anchor::Kind::Line, next.tokens[0].line});
            addition.marks_a_path |= is_jump(next.tokens[0]);
            return;
        }
        addition.obstacle = "no statement follows it in its block";
    }

    void add(Statements added, Statements old, size_t next, const Anchors& start,
             const Token& place) {
        Addition& made = additions.emplace_back(
            Addition{.function = function_,
                     .old_line = next < old.size() ? old[next].tokens[0].line
                                 : old.empty()     ? place.line
                                                   : old.back().tokens.back().line});
        for (const Statement& statement : added) {
            check_added(path_, statement, function_ == nullptr, old.subspan(next));
            made.statements.push_back(&statement);
        }
        if (function_ == nullptr)
            return;
        anchor_at_next(made, old.subspan(next));
        std::ranges::copy(start, std::back_inserter(made.anchors));
        const bool in_body = old.data() == function_->children[0].children.data();
        made.marks_a_path |= !in_body && old.size() <= 1;
        if (in_body && next == old.size() && suits_return_probe(added))
            made.anchors.push_back({Anchor::Kind::Return});
    }

    const std::string& path_;
    const Statement& before_;
    const Statement* function_ = nullptr;
};

} // namespace

void fail_at_token(const std::string& path, const Token& token, std::string message,
                   std::string note) {
    Diagnostic error = diagnose(std::move(message), std::move(note));
    error.position = {path, token.line};
    throw Error(error);
}

std::vector<Addition> find_additions(const std::string& path, const Statement& before,
                                     const Statement& after) {
    Comparison comparison(path, before);
    comparison.compare(before.children, after.children, {}, {"", 1});
    return with_declarations_shared(path, std::move(comparison.additions));
}

} // namespace probec
