#include "probes/sites/source_flow.h"

#include "probes/sites/source_regions.h"

#include <algorithm>
#include <utility>

namespace probec {
namespace {

class FlowBuilder {
public:
    FlowBuilder(const Statement& body, const std::function<bool(std::string_view)>& may_jump)
        : may_jump_(may_jump) {
        visit(body, {add(body.head, {})});
        for (size_t from = 0; from < steps_.size(); from++)
            add_gotos(from);
    }

    SourceFlow take() { return std::move(steps_); }

private:
    using Ends = std::vector<size_t>; // the steps from which control goes on to what is next

    static Ends joined(Ends one, const Ends& other) {
        one.insert(one.end(), other.begin(), other.end());
        return one;
    }

    void connect(const Ends& sources, size_t to) {
        for (const size_t from : sources) {
            steps_[from].next.push_back(to);
            steps_[to].previous.push_back(from);
        }
    }

    [[nodiscard]] bool hides_jump(Tokens text) const {
        return std::ranges::any_of(text, may_jump_, &Token::text);
    }

    // A label's name may also be the argument of a macro, or of an asm goto.
    void add_gotos(size_t from) {
        const Tokens text = steps_[from].text;
        const auto is_computed = [](const Token& one, const Token& next) {
            return one == "goto" && next == "*";
        };
        const bool goes_anywhere =
            hides_jump(text) || std::ranges::adjacent_find(text, is_computed) != text.end();
        for (const size_t label : labels_)
            if (from != label &&
                (goes_anywhere || std::ranges::count(text, steps_[label].text[0]) != 0))
                connect({from}, label);
    }

    size_t add(Tokens text, const Ends& sources) {
        const size_t own = steps_.size();
        steps_.push_back({text});
        connect(sources, own);
        if (hides_jump(text) || std::ranges::count(text, "break", &Token::text) != 0)
            breaks_.push_back(own);
        if (hides_jump(text) || std::ranges::count(text, "continue", &Token::text) != 0)
            continues_.push_back(own);
        return own;
    }

    Ends visit_switch(const Statement& choice, const Ends& sources) {
        const size_t head = add(choice.head, sources);
        const Ends outer_breaks = std::exchange(breaks_, {});
        const size_t outer_switch = std::exchange(switch_, head);
        const Ends ends = visit(choice.children[0], {});
        switch_ = outer_switch;
        const bool has_default = std::ranges::none_of(choice.tokens, &Token::is_directive) &&
                                 std::ranges::any_of(steps_[head].next, [&](size_t label) {
                                     return steps_[label].text[0] == "default";
                                 });
        return joined(joined(ends, std::exchange(breaks_, outer_breaks)),
                      has_default ? Ends{} : Ends{head});
    }

    static bool is_endless(Tokens test) {
        return test.size() > 3 && (test[0] == "for" ? test[2] == ";" && test[3] == ";"
                                                    : test[0] == "while" && test[3] == ")" &&
                                                          (test[2] == "1" || test[2] == "true"));
    }

    Ends visit_loop(const Statement& loop, const Ends& sources) {
        const size_t head = add(loop.head, sources);
        steps_[head].is_loop_head = true;
        Ends outer_breaks = std::exchange(breaks_, {});
        Ends outer_continues = std::exchange(continues_, {});
        const Ends ends = visit(loop.children[0], {head});
        Ends repeating = joined(ends, continues_);
        size_t test = head;
        if (!loop.tail.empty()) {
            test = add(loop.tail, repeating);
            steps_[test].is_loop_head = true;
            repeating = is_do_while_zero(loop) ? Ends{} : Ends{test};
        }
        connect(repeating, head);
        // Such a macro may be no loop at all.
        if (!loop.head[0].text.starts_with("for") && loop.head[0].text.find("each") == npos &&
            !is_one_of(loop.head[0].text, {"while", "do"})) {
            outer_breaks = joined(outer_breaks, breaks_);
            outer_continues = joined(outer_continues, continues_);
        }
        continues_ = std::move(outer_continues);
        return joined(std::exchange(breaks_, outer_breaks),
                      is_endless(steps_[test].text) ? Ends{} : Ends{test});
    }

    Ends visit(const Statement& statement, Ends sources) {
        using enum Statement::Kind;
        if (statement.tokens.empty())
            return sources;
        if (statement.kind == Block) {
            for (const Statement& child : statement.children)
                sources = visit(child, std::move(sources));
            return sources;
        }
        if (statement.kind == Loop)
            return statement.head[0] == "switch" ? visit_switch(statement, sources)
                                                 : visit_loop(statement, sources);
        const size_t own = add(statement.head, sources);
        if (statement.kind == If) {
            const Ends first = visit(statement.children[0], {own});
            return joined(first, statement.children.size() > 1 ? visit(statement.children[1], {own})
                                                               : Ends{own});
        }
        if (statement.kind == Directive)
            skip_to(own);
        else if (statement.kind == Label && is_one_of(statement.head[0].text, {"case", "default"}))
            connect({switch_}, own);
        else if (statement.kind == Label)
            labels_.push_back(own);
        return is_jump(statement.head[0]) ? Ends{} : Ends{own};
    }

    // Any branch of an #if may be left out.
    void skip_to(size_t directive) {
        const std::string_view name = directive_parts(steps_[directive].text[0]).first;
        if (name.starts_with("if")) {
            conditionals_.push_back({directive});
        } else if (!conditionals_.empty() && (name.starts_with("el") || name == "endif")) {
            connect(conditionals_.back(), directive);
            conditionals_.back().push_back(directive);
            if (name == "endif")
                conditionals_.pop_back();
        }
    }

    const std::function<bool(std::string_view)>& may_jump_;
    SourceFlow steps_;
    Ends breaks_;
    Ends continues_;
    size_t switch_ = 0;
    std::vector<size_t> labels_;
    std::vector<Ends> conditionals_; // the directives so far of each open #if
};

} // namespace

bool is_do_while_zero(const Statement& statement) {
    return statement.tail.size() == 5 && statement.tail[2] == "0"; // only a `do` has a tail
}

bool ends_with_jump(const Statement& statement) {
    if (statement.kind == Statement::Kind::Block)
        return !statement.children.empty() && ends_with_jump(statement.children.back());
    return statement.kind == Statement::Kind::Simple && !statement.tokens.empty() &&
           is_jump(statement.tokens[0]);
}

SourceFlow flow_of(const Statement& body, const std::function<bool(std::string_view)>& may_jump) {
    return FlowBuilder(body, may_jump).take();
}

} // namespace probec
