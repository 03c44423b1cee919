#include "probes/sites/source_regions.h"

#include "common/base/error.h"
#include "common/base/text.h"

#include "probes/spec/spec.h"

#include <algorithm>
#include <set>

namespace probec {
namespace {

// An empty one if the body is nested too deeply.
Statement parsed(Tokens body) try { return parse_statement(body); } catch (const Error&) {
    return {};
}

bool is_case(const Statement& label) {
    return label.head[0] == "case" || label.head[0] == "default";
}

class RegionWalk {
public:
    RegionWalk(Tokens body, const Statement& whole,
               const std::function<bool(std::string_view)>& may_jump)
        : body_(body), may_jump_(may_jump), regions_(body.size()) {
        // What no statement claims, such as a brace, is equal to nothing.
        for (SourceRegion& region : regions_)
            region.id = ++last_id_;
        find_labels(whole);
        visit(whole, SourceRegion::once_per_call, 0);
    }

    SourceShape take() { return {std::move(regions_), std::move(statements_)}; }

private:
    // The ways out of a statement other than its end, or into it other than its start.
    enum Jumps : u8 { None = 0, Break = 1, Continue = 2, Far = 4 };

    void find_labels(const Statement& statement) {
        if (statement.kind == Statement::Kind::Label && !is_case(statement))
            labels_.insert(statement.head[0].text);
        for (const Statement& child : statement.children)
            find_labels(child);
    }

    // A label's name may be the argument of a macro that jumps to it.
    [[nodiscard]] bool may_jump(const Token& token) const {
        const auto is_any = [](const Token& one, std::string_view first, std::string_view second) {
            return one == first || one == second;
        };
        return is_jump(token) || may_jump_(token.text) ||
               (labels_.contains(token.text) && is_any((&token)[-1], "(", ",") &&
                is_any((&token)[1], ")", ","));
    }

    SourceRegion& at(const Token& token) {
        return regions_[static_cast<size_t>(&token - body_.data())];
    }

    // Returns the jumps among `tokens`, which are part of `statement`.
    unsigned mark(Tokens tokens, Tokens statement, u32 id, u32 loops) {
        unsigned jumps = None;
        std::vector<u32> outer;
        size_t opaque_depth = 0; // of brackets, where a statement expression began
        for (const Token& token : tokens) {
            if (nesting_of(token) < 0 && !outer.empty()) {
                id = outer.back();
                outer.pop_back();
            }
            // Braces here are those of a statement expression, which can have any control flow.
            const bool is_opaque = token == "{" && &token != tokens.data() && (&token)[-1] == "(";
            at(token) = {id, loops, false, statement};
            if (nesting_of(token) > 0)
                outer.push_back(id);
            if (is_opaque && opaque_depth == 0)
                opaque_depth = outer.size();
            else if (outer.size() < opaque_depth)
                opaque_depth = 0;
            if (is_conditional(token) || opaque_depth != 0 || (token == ":" && tokens[0] != "asm"))
                id = ++last_id_;
            jumps |= token == "break"      ? Break
                     : token == "continue" ? Continue
                     : may_jump(token)     ? Far
                                           : None;
        }
        if (std::ranges::any_of(tokens, is_conditional))
            for (const Token& token : tokens.first(std::min<size_t>(tokens.size(), 3)))
                at(token).may_hold_later_test = true;
        return jumps;
    }

    unsigned visit_block(const Statement& block, u32 id, u32 loops) {
        unsigned jumps = None;
        for (const Statement& child : block.children) {
            const unsigned own = visit(child, id, loops);
            id = own != None ? ++last_id_ : id;
            jumps |= own;
        }
        return jumps;
    }

    unsigned visit_branch(const Statement& branch, u32 loops) {
        const Statement& last = branch.children.empty() || branch.kind != Statement::Kind::Block
                                    ? branch
                                    : branch.children.back();
        const bool leaves_loop =
            !last.tokens.empty() && is_jump(last.tokens[0]) && last.tokens[0] != "continue";
        return visit(branch, ++last_id_, leaves_loop ? 0 : loops);
    }

    unsigned visit_loop(const Statement& loop, u32 id, u32 loops) {
        const Tokens head = loop.head;
        if (head[0] == "switch") {
            const unsigned jumps = mark(head, head, id, loops);
            return (jumps | visit(loop.children[0], ++last_id_, loops)) & ~unsigned{Break};
        }
        const bool runs_once = is_do_while_zero(loop);
        const bool repeats = head[0] == "for" || head[0] == "while" || head[0] == "do" ||
                             head[0].text.find("each") != npos;
        const u32 inner = loops + (repeats && !runs_once ? 1 : 0);
        unsigned jumps = visit(loop.children[0], runs_once ? id : ++last_id_, inner);
        // The optimiser copies a loop's tests, so no place in its head counts as another does.
        for (const Tokens tokens : {head, loop.tail})
            for (const Token& token : tokens)
                jumps |= mark({&token, 1}, {}, ++last_id_, inner);
        return jumps & Far;
    }

    unsigned visit(const Statement& statement, u32 id, u32 loops) {
        using enum Statement::Kind;
        if (statement.kind == Block)
            return visit_block(statement, id, loops);
        if (statement.kind == Label) {
            latest_ = is_case(statement) ? innermost_switch_ : std::nullopt;
            labels_seen_ += is_case(statement) ? 0U : 1U;
            return is_case(statement) ? Break : Far;
        }
        if (statement.kind == Directive || statement.tokens.empty())
            return mark(statement.head, statement.head, id, loops);
        const size_t own = statements_.size();
        const size_t labels_before = labels_seen_;
        statements_.push_back({statement.tokens, id, loops, std::exchange(latest_, own)});
        const auto outer_switch = innermost_switch_;
        if (statement.tokens[0] == "switch")
            innermost_switch_ = own;
        unsigned jumps = statement.kind == Loop ? visit_loop(statement, id, loops)
                                                : mark(statement.head, statement.head, id, loops);
        for (const Statement& branch : statement.kind == Loop ? std::span<const Statement>{}
                                                              : std::span(statement.children)) {
            latest_ = own;
            jumps |= visit_branch(branch, loops);
        }
        innermost_switch_ = outer_switch;
        latest_ = labels_seen_ == labels_before ? std::optional(own) : std::nullopt;
        return jumps;
    }

    Tokens body_;
    const std::function<bool(std::string_view)>& may_jump_;
    std::vector<SourceRegion> regions_;
    std::vector<SourceStatement> statements_;
    std::optional<size_t> latest_; // the dominator of the statement that comes next
    std::optional<size_t> innermost_switch_;
    std::set<std::string_view> labels_;
    size_t labels_seen_ = 0;
    u32 last_id_ = SourceRegion::once_per_call;
};

} // namespace

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
    return std::ranges::count(choices, text) != 0;
}

bool matches_one_of(std::string_view name, std::string_view patterns) {
    return std::ranges::any_of(words(patterns), [&](std::string_view pattern) {
        return glob_matches(std::string(pattern), std::string(name).c_str());
    });
}

bool is_step(const Token& token) {
    return token == "++" || token == "--";
}

bool is_assignment(const Token& token) {
    return is_step(token) || (token.text.ends_with('=') && precedence_of(token.text) == 0);
}

bool is_conditional(const Token& token) {
    return token == "&&" || token == "||" || token == "?";
}

SourceShape shape_of(Tokens body, const std::function<bool(std::string_view)>& may_jump) {
    Statement whole = parsed(body);
    SourceShape shape = RegionWalk(body, whole, may_jump).take();
    shape.flow = flow_of(whole, may_jump);
    shape.syntax = std::move(whole);
    return shape;
}

} // namespace probec
