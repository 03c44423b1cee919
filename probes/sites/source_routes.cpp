#include "probes/sites/source_routes.h"

#include "probes/sites/source_effects.h"

#include <algorithm>

namespace probec {
namespace {

using StepKind = RouteStep::Kind;

// The index of the first token that is in no brackets and `is_wanted`, or the size.
size_t find_outer(Tokens text, const std::function<bool(const Token&)>& is_wanted) {
    size_t at = 0;
    while (at < text.size() && !is_wanted(text[at]))
        at = std::max(past_brackets(text, at), at + 1);
    return at;
}

bool has_token(Tokens text, const Token& token) {
    return !text.empty() && is_part_of(token, text);
}

bool has_label_or_directive(const Statement& statement) {
    return statement.kind == Statement::Kind::Label ||
           statement.kind == Statement::Kind::Directive ||
           std::ranges::any_of(statement.children, has_label_or_directive);
}

bool is_case_label(const Statement& statement) {
    return statement.kind == Statement::Kind::Label &&
           is_one_of(statement.head[0].text, {"case", "default"});
}

// That `value` is that of one of the labels, in the type that a switch would compare it in.
std::vector<Token> matches_a_label(Tokens value, const std::vector<const Statement*>& labels) {
    std::vector<Token> text;
    const auto add = [&](std::initializer_list<std::string_view> words, Tokens rest = {}) {
        for (const std::string_view word : words)
            text.push_back({word, value[0].line});
        text.insert(text.end(), rest.begin(), rest.end());
    };
    add({"0"});
    for (const Statement* label : labels) {
        add({"||"}, value);
        add({"==", "(", "typeof", "(", "+"}, value);
        add({")", ")", "("}, label->head.subspan(1, label->head.size() - 2));
        add({")"});
    }
    return text;
}

class RouteFinder {
public:
    // Without `is_opaque`, the place is a statement.
    RouteFinder(const Token& start, const Token& place,
                const std::function<bool(const Token&)>* is_opaque)
        : start_(start), place_(place), is_opaque_(is_opaque) {}

    std::optional<Route> find(const Statement& whole) {
        route_.end = &place_;
        return has_token(whole.tokens, place_) && enter(whole) ? std::optional(std::move(route_))
                                                               : std::nullopt;
    }

private:
    void add(StepKind kind, Tokens text) {
        if (!text.empty())
            route_.steps.push_back({kind, text});
    }

    bool enter(const Statement& statement) {
        using enum Statement::Kind;
        has_begun_ |= statement.tokens.data() == &start_;
        if (is_opaque_ == nullptr && statement.tokens.data() == &place_)
            return has_begun_;
        if (has_token(statement.head, place_))
            return has_begun_ && is_opaque_ != nullptr && enter_head(statement);
        if (has_begun_ && statement.kind == Loop && statement.head[0] == "switch")
            return enter_case(statement.head.subspan(1), statement.children[0].children);
        if (has_begun_ && statement.kind == Loop && !is_do_while_zero(statement))
            return false;
        for (const Statement& child : statement.children) {
            if (has_token(child.tokens, place_)) {
                if (has_begun_ && statement.kind == If)
                    add(&child == statement.children.data() ? StepKind::True : StepKind::False,
                        statement.head.subspan(1));
                return enter(child);
            }
            if (statement.kind != Block)
                continue;
            has_begun_ |= child.tokens.data() == &start_;
            if (has_begun_ && !pass(child))
                return false;
        }
        return false;
    }

    bool enter_case(Tokens value, std::span<const Statement> body) {
        const auto own = std::ranges::find_if(
            body, [&](const Statement& one) { return has_token(one.tokens, place_); });
        auto first = own;
        while (first != body.begin() && !is_case_label(first[-1]))
            --first;
        auto label = first;
        while (label != body.begin() && is_case_label(label[-1]))
            --label;
        if (own == body.end() || label == first ||
            (label != body.begin() && !ends_with_jump(label[-1])))
            return false;
        const bool is_default = std::any_of(
            label, first, [](const Statement& one) { return one.head[0] == "default"; });
        std::vector<const Statement*> labels;
        for (auto one = body.begin(); one != body.end(); ++one) {
            // A macro or a block may have a label too.
            if (is_default && !is_case_label(*one) &&
                (has_label_or_directive(*one) || one == body.begin() || ends_with_jump(one[-1])))
                return false;
            if (is_case_label(*one) && is_default != (label <= one && one < first))
                labels.push_back(&*one);
        }
        add(StepKind::Operand, value);
        add(is_default ? StepKind::False : StepKind::True,
            *route_.conditions.emplace_back(
                std::make_shared<std::vector<Token>>(matches_a_label(value, labels))));
        return std::all_of(first, own, [&](const Statement& one) { return pass(one); }) &&
               enter(*own);
    }

    bool pass(const Statement& statement) {
        if (has_label_or_directive(statement))
            return false;
        if (statement.kind == Statement::Kind::If && statement.children.size() == 1 &&
            ends_with_jump(statement.children[0]))
            add(StepKind::False, statement.head.subspan(1));
        else if (std::ranges::none_of(statement.tokens, is_jump))
            add(StepKind::Statement, statement.tokens);
        else
            return false;
        return true;
    }

    bool enter_head(const Statement& statement) {
        const Tokens head = statement.head;
        if (std::ranges::any_of(head, &Token::is_directive))
            return false;
        if (is_one_of(head[0].text, {"if", "switch", "return"}))
            return enter_expression(head.subspan(1));
        return statement.kind == Statement::Kind::Simple && enter_expression(head);
    }

    // The operators that order their operands are taken from the loosest to the tightest.
    bool enter_expression(Tokens whole) {
        const Tokens text = operands_of(whole, ",")[0];
        if (!has_token(text, place_))
            return false;
        const size_t loosest = find_outer(text, [](const Token& one) {
            return one == "?" || (is_assignment(one) && !is_step(one));
        });
        if (loosest != text.size() && text[loosest] == "?")
            return enter_choice(text.first(loosest), text.subspan(loosest + 1));
        if (loosest != text.size())
            return enter_one_of({text.first(loosest), text.subspan(loosest + 1)});
        for (const auto& [sign, kind] :
             {std::pair("||", StepKind::False), std::pair("&&", StepKind::True)})
            if (const std::vector<Tokens> operands = operands_of(text, sign); operands.size() > 1)
                for (const Tokens operand : operands) {
                    if (has_token(operand, place_))
                        return enter_expression(operand);
                    add(kind, operand);
                }
        return enter_brackets(text);
    }

    bool enter_choice(Tokens condition, Tokens choices) {
        if (has_token(condition, place_))
            return enter_expression(condition);
        int open = 1;
        const size_t colon = find_outer(choices, [&](const Token& one) {
            open += (one == "?" ? 1 : 0) - (one == ":" ? 1 : 0);
            return open == 0;
        });
        if (colon == choices.size())
            return false;
        const bool is_first = has_token(choices.first(colon), place_);
        add(is_first ? StepKind::True : StepKind::False, condition);
        return enter_expression(is_first ? choices.first(colon) : choices.subspan(colon + 1));
    }

    // Of operands that are evaluated in any order.
    bool enter_one_of(const std::vector<Tokens>& operands) {
        Tokens own;
        for (const Tokens operand : operands)
            if (has_token(operand, place_))
                own = operand;
            else
                add(StepKind::Operand, operand);
        return enter_expression(own);
    }

    bool enter_brackets(Tokens text) {
        const size_t open = find_outer(text, [&](const Token& one) {
            const auto at = static_cast<size_t>(&one - text.data());
            return has_token(text.first(past_brackets(text, at)), place_);
        });
        const auto is_bare_sizeof = [](const Token& one) {
            return one == "sizeof" && (&one)[1] != "(";
        };
        if (open == text.size() || std::ranges::any_of(text.first(open), is_bare_sizeof))
            return false;
        const bool is_here = &text[open] == &place_;
        const bool has_name =
            !is_here && open != 0 && text[open] == "(" && is_identifier(text[open - 1].text);
        const size_t name = has_name ? open - 1 : open;
        if (has_name && evaluates_no_argument(text[name].text)) {
            route_ = {};
            return true;
        }
        const Tokens use = is_here || has_name
                               ? use_at(text[name], text)
                               : text.first(past_brackets(text, open)).subspan(open);
        add(StepKind::Operand, text.first(name));
        add(StepKind::Operand, text.subspan(name + use.size()));
        const bool is_member = name != 0 && is_one_of(text[name - 1].text, {".", "->"});
        if (is_here || (has_name && !is_member && (*is_opaque_)(text[name]))) {
            route_.end = &text[name];
            return true;
        }
        const Tokens inside = text.first(past_brackets(text, open) - 1).subspan(open + 1);
        // Other brackets may be those of a call through a pointer, or hold the comma operator.
        return text[open] != "{" &&
               (has_name ? enter_one_of(operands_of(inside, ",")) : enter_expression(inside));
    }

    const Token& start_;
    const Token& place_;
    const std::function<bool(const Token&)>* is_opaque_;
    bool has_begun_ = false;
    Route route_;
};

} // namespace

std::vector<Tokens> operands_of(Tokens text, std::string_view sign) {
    std::vector<Tokens> operands;
    for (;;) {
        const size_t end = find_outer(text, [&](const Token& one) { return one == sign; });
        operands.push_back(text.first(end));
        if (end == text.size())
            return operands;
        text = text.subspan(end + 1);
    }
}

std::optional<Route> route_to_statement(const Statement& whole, const Token& start,
                                        const Token& first) {
    return RouteFinder(start, first, nullptr).find(whole);
}

std::optional<Route> route_to_call(const Statement& whole, const Token& start, const Token& name,
                                   const std::function<bool(const Token&)>& is_opaque) {
    return RouteFinder(start, name, &is_opaque).find(whole);
}

} // namespace probec
