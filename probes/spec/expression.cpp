// Parses the one expression language of arguments, --if, --count and the like: C's, with perf's
// additions. It has no types yet, so it tells a cast from brackets by what is written.
#include "probes/spec/literals.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace probec {
namespace {

using Root = ArgumentSpec::Root;

constexpr const char* argument_form =
    "an argument is [NAME=]EXPRESSION, as in C, then :TYPE and @user if needed";

struct BinaryOperator {
    std::string_view text;
    int precedence;
};

// Longer spellings come first, so that `<<` is not read as `<`.
constexpr BinaryOperator binary_operators[] = {
    {"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<=", 7}, {">=", 7},
    {"<<", 8}, {">>", 8}, {"|", 3},  {"^", 4},  {"&", 5},  {"<", 7},
    {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10},
};

bool is_one_of(char c, std::string_view choices) {
    return choices.find(c) != npos;
}

const BinaryOperator* operator_at(const Cursor& cursor) {
    const auto* found = std::ranges::find_if(binary_operators, [&](const BinaryOperator& one) {
        return trim(cursor.rest()).starts_with(one.text);
    });
    return found != std::end(binary_operators) ? found : nullptr;
}

class ExpressionParser {
public:
    ExpressionParser(std::string_view text, Span where, bool is_argument)
        : text_(text), cursor_(text, where), is_argument_(is_argument) {}

    ArgumentSpec argument() {
        const size_t begin = cursor_.at();
        std::string_view label = cursor_.word();
        if (!is_identifier(label) || cursor_.rest().starts_with("==") || !cursor_.accept("=")) {
            label = "";
            cursor_.move_to(begin);
        }
        ArgumentSpec whole = is_one_of(cursor_.peek(), "\"'")
                                 ? quoted_expression()
                                 : expression({.takes_suffixes = false});
        parse_suffixes(whole, true);
        if (!cursor_.done())
            cursor_.fail(fmt::format("unexpected '{}' in an argument", cursor_.peek()),
                         cursor_.peek() == ',' ? "separate arguments with spaces" : argument_form);
        whole.span = cursor_.since(begin);
        if (whole.is_list() && whole.span.size != whole.root_span.size)
            fail_at(whole.span, "$params and $vars take no name, member or type",
                    "name the variable that needs one");
        whole.name = label.empty() ? default_name(whole) : label;
        return whole;
    }

    std::vector<ArgumentSpec> list() {
        std::vector<ArgumentSpec> all;
        do {
            all.push_back(expression({}));
            cursor_.skip_space();
        } while (cursor_.accept(","));
        if (!cursor_.done())
            cursor_.fail("expected an operator", cursor_.peek() == '='
                                                     ? "compare with '=='"
                                                     : "an expression is written as in C");
        return all;
    }

private:
    struct Setting {
        bool takes_suffixes = true; // on each operand; otherwise the last are left for the whole
        bool awaits_colon = false;  // between the ? and the : of a conditional
    };

    [[nodiscard]] std::string default_name(const ArgumentSpec& named) const {
        for (const Step& step : std::views::reverse(named.steps))
            if (step.kind == Step::Kind::Arrow || step.kind == Step::Kind::Dot)
                return step.member;
        if (named.root == Root::Alternatives)
            return default_name(named.operands[0]);
        return named.root < Root::Operator || named.is_list()
                   ? named.root_name
                   : std::string(text_.substr(named.body.begin, named.body.size));
    }

    [[noreturn]] void too_deep() const {
        cursor_.fail(fmt::format("an argument can have at most {} steps", limits::argument_steps),
                     "pass a pointer and follow the rest in the handler");
    }

    Step& add(ArgumentSpec& to, Step::Kind kind, Span span) const {
        if (to.steps.size() >= limits::argument_steps)
            too_deep();
        if (to.has_suffix())
            to = grouped(std::move(to));
        return to.steps.emplace_back(Step{kind, span});
    }

    void expect(const char* token) {
        cursor_.skip_space();
        if (!cursor_.accept(token))
            cursor_.fail(fmt::format("expected '{}'", token), argument_form);
    }

    // Accepts `token` after any white space, and otherwise does not move.
    bool accept_next(std::string_view token) {
        const size_t begin = cursor_.at();
        cursor_.skip_space();
        if (cursor_.accept(token))
            return true;
        cursor_.move_to(begin);
        return false;
    }

    ArgumentSpec combined(Root root, std::string_view sign, Span span, size_t begin,
                          std::vector<ArgumentSpec> operands) const {
        return {.root = root,
                .root_name = std::string(sign),
                .operands = std::move(operands),
                .span = cursor_.since(begin),
                .root_span = span,
                .body = cursor_.since(begin)};
    }

    ArgumentSpec quoted_expression() {
        const size_t begin = cursor_.at() + 1;
        const size_t size = cursor_.rest().substr(1).rfind(cursor_.peek());
        if (size == npos)
            cursor_.fail("this quote is not closed", argument_form);
        const std::vector<ArgumentSpec> inner = parse_expressions(text_, {begin, size});
        if (inner.size() > 1)
            fail_at(inner[1].span, "quotes hold one argument", "separate arguments with spaces");
        cursor_.move_to(begin + size + 1);
        return inner[0];
    }

    ArgumentSpec expression(Setting setting) {
        cursor_.skip_space();
        const size_t begin = cursor_.at();
        std::vector<ArgumentSpec> choices;
        do {
            choices.push_back(conditional(setting));
        } while (accept_next("??"));
        return choices.size() == 1 ? std::move(choices[0])
                                   : combined(Root::Alternatives, "??", cursor_.since(begin), begin,
                                              std::move(choices));
    }

    ArgumentSpec conditional(Setting setting) {
        cursor_.skip_space();
        const size_t begin = cursor_.at();
        ArgumentSpec test = binary(1, setting);
        // A final ? makes the argument optional.
        if (const std::string_view rest = trim(cursor_.rest());
            rest.size() < 2 || rest[0] != '?' || rest[1] == '?' ||
            (is_argument_ && brackets_ == 0 &&
             (rest[1] == ':' || rest.starts_with("?@user") || rest.starts_with("?@return"))))
            return test;
        accept_next("?");
        const Span span{cursor_.at() - 1, 1};
        if (cursor_.peek() == ':')
            for_each_part(test,
                          [&](const ArgumentSpec&) { count_node(); }); // `a ?: b` has `a` twice
        ArgumentSpec yes = cursor_.peek() == ':' ? test : expression({.awaits_colon = true});
        expect(":");
        ArgumentSpec no = conditional(setting);
        return combined(Root::Operator, "?", span, begin,
                        {std::move(test), std::move(yes), std::move(no)});
    }

    [[nodiscard]] bool has_suffix_before_operator() const {
        ExpressionParser ahead = *this;
        ArgumentSpec ignored;
        ahead.parse_suffixes(ignored, false);
        return operator_at(ahead.cursor_) != nullptr;
    }

    ArgumentSpec binary(int lowest, Setting setting) {
        cursor_.skip_space();
        const size_t begin = cursor_.at();
        ArgumentSpec left = unary();
        if (setting.takes_suffixes || has_suffix_before_operator())
            parse_suffixes(left, false, !setting.awaits_colon);
        left.span = cursor_.since(begin);
        for (;;) {
            const BinaryOperator* found = operator_at(cursor_);
            if (found == nullptr || found->precedence < lowest)
                return left;
            accept_next(found->text);
            const Span span{cursor_.at() - found->text.size(), found->text.size()};
            std::vector<ArgumentSpec> both;
            both.push_back(std::move(left));
            both.push_back(binary(found->precedence + 1, setting));
            left = combined(Root::Operator, found->text, span, begin, std::move(both));
        }
    }

    void count_node() {
        if (++nodes_ > limits::condition_nodes)
            cursor_.fail(
                fmt::format("an expression can have at most {} parts", limits::condition_nodes),
                "move the logic into a script");
    }

    ArgumentSpec unary() {
        count_node();
        cursor_.skip_space();
        const size_t begin = cursor_.at();
        const char sign = cursor_.peek();
        ArgumentSpec made;
        if (cursor_.accept("*") || cursor_.accept("&")) {
            made = unary();
            add(made, sign == '*' ? Step::Kind::Dereference : Step::Kind::AddressOf, {begin, 1});
        } else if (is_one_of(sign, "!~-+") && !at_raw_load()) {
            made = prefixed();
        } else if (cursor_.accept_word("sizeof")) {
            made = size_of(begin);
        } else if (auto type = try_cast()) {
            const Span span = cursor_.since(begin);
            made = unary();
            add(made, Step::Kind::Cast, span).type = std::move(*type);
        } else {
            const bool has_brackets = sign == '(';
            made = primary();
            const size_t end = cursor_.at();
            while (parse_postfix(made, begin)) {
            }
            if (has_brackets && cursor_.at() == end)
                return made;
        }
        made.span = made.body = cursor_.since(begin);
        return made;
    }

    ArgumentSpec prefixed() {
        const size_t begin = cursor_.at();
        const std::string_view sign = cursor_.rest().substr(0, 1);
        cursor_.accept(sign);
        ArgumentSpec operand = unary();
        if (sign == "-" && operand.is_bare(Root::Constant) && !operand.literal.is_unsigned) {
            operand.number = -operand.number;
            return operand;
        }
        // In `!p->x@user`, the suffix belongs to the operand.
        if (!is_argument_ || brackets_ != 0)
            parse_suffixes(operand, false, starts_format());
        operand.span = cursor_.since(operand.span.begin);
        return combined(Root::Operator, sign, {begin, 1}, begin, {std::move(operand)});
    }

    [[nodiscard]] bool starts_format() const {
        Cursor ahead = cursor_;
        try {
            return ahead.accept(":") && parse_format(ahead).span.size > 1;
        } catch (const Error&) {
            return false;
        }
    }

    ArgumentSpec size_of(size_t begin) {
        const size_t after = cursor_.at();
        const auto type = accept_next("(") ? parse_type_name(cursor_) : std::nullopt;
        if (type && is_surely_a_type(*type) && accept_next(")")) {
            ArgumentSpec made = combined(Root::SizeOf, "sizeof", cursor_.since(begin), begin, {});
            made.sized = *type;
            return made;
        }
        cursor_.move_to(after);
        std::vector<ArgumentSpec> operand{unary()};
        return combined(Root::SizeOf, "sizeof", cursor_.since(begin), begin, std::move(operand));
    }

    // `(a)` is a cast only if an operand follows it. `(a)*b` is one in an argument, and a product
    // in a condition or with spaces.
    std::optional<TypeName> try_cast() {
        const size_t begin = cursor_.at();
        if (auto type = cursor_.accept("(") ? parse_type_name(cursor_) : std::nullopt;
            type && accept_next(")")) {
            cursor_.skip_space();
            const char next = cursor_.peek();
            const std::string_view rest = cursor_.rest();
            const bool is_operand =
                is_word(next) || is_one_of(next, "($\\~'") ||
                (next == '@' && !rest.starts_with("@user") && !rest.starts_with("@return")) ||
                (next == '!' && !rest.starts_with("!="));
            const bool may_be_operand =
                is_one_of(next, "*&%+-") && !rest.starts_with("->") && !rest.starts_with("&&");
            if (is_operand || type->pointers != 0 ||
                (may_be_operand &&
                 (is_surely_a_type(*type) ||
                  (is_argument_ && rest.size() > 1 && !is_space(rest[1]) &&
                   (is_one_of(next, "+-") ? at_raw_load() : !is_digit(rest[1]))))))
                return type;
        }
        cursor_.move_to(begin);
        return std::nullopt;
    }

    ArgumentSpec bracketed(const char* closing) {
        brackets_++;
        const size_t outer = std::exchange(bracket_at_, cursor_.at());
        ArgumentSpec inner = expression({});
        expect(closing);
        bracket_at_ = outer;
        brackets_--;
        return inner;
    }

    ArgumentSpec primary() {
        const size_t begin = cursor_.at();
        if (cursor_.accept("("))
            return bracketed(")");
        if (at_raw_load())
            return raw_load();
        if (cursor_.accept_word("container_of"))
            return container_of(begin);
        ArgumentSpec made;
        if (cursor_.peek() == '"') {
            made = {.root = Root::Text, .root_name = parse_string(cursor_)};
        } else if (cursor_.accept("\\") || is_digit(cursor_.peek()) || cursor_.peek() == '\'') {
            const bool negative = cursor_.accept("-");
            made = parse_constant(cursor_);
            made.number = negative ? -made.number : made.number;
        } else {
            made = named_root();
        }
        made.root_span = cursor_.since(begin);
        return made;
    }

    // perf's +8(%di), or +u8(%di) for user memory.
    [[nodiscard]] bool at_raw_load() const {
        Cursor ahead = cursor_;
        if (!ahead.accept("+") && !ahead.accept("-"))
            return false;
        ahead.accept("u");
        return is_digit(ahead.peek()) && !ahead.word().empty() &&
               trim(ahead.rest()).starts_with('(');
    }

    ArgumentSpec raw_load() {
        const size_t begin = cursor_.at();
        const bool negative = !cursor_.accept("+") && cursor_.accept("-");
        const bool user = cursor_.accept("u");
        const u64 offset = cursor_.number("an offset", "for example: +8(%di)");
        expect("(");
        ArgumentSpec made = bracketed(")");
        if (user)
            add(made, Step::Kind::MarkUser, cursor_.since(begin));
        add(made, Step::Kind::RawLoad, cursor_.since(begin)).number =
            static_cast<i64>(negative ? -offset : offset);
        return made;
    }

    ArgumentSpec container_of(size_t begin) {
        expect("(");
        ArgumentSpec made = bracketed(",");
        const auto type = parse_type_name(cursor_);
        if (!type)
            cursor_.fail("expected a struct's name",
                         "write container_of(POINTER, struct NAME, MEMBER)");
        expect(",");
        cursor_.skip_space();
        const std::string_view member =
            cursor_.take_while([](char c) { return is_word(c) || c == '.'; });
        expect(")");
        Step& step = add(made, Step::Kind::ContainerOf, cursor_.since(begin));
        step.type = *type;
        step.member = member;
        return made;
    }

    ArgumentSpec named_root() {
        const size_t begin = cursor_.at();
        ArgumentSpec made;
        const bool special = cursor_.accept("$");
        if (!special && cursor_.accept("%"))
            made.root = Root::Register;
        else if (!special && cursor_.accept("@"))
            made.root = Root::Symbol;
        made.root_name = cursor_.word();
        if (made.root_name.empty())
            cursor_.fail(is_argument_ ? "expected a variable" : "expected a value",
                         is_argument_ ? argument_form
                                      : "for example: count > 4096 && $comm == \"cat\"");
        if (special) {
            parse_special(made, cursor_.since(begin));
        } else if (made.root == Root::Symbol && cursor_.rest().size() > 1 &&
                   is_one_of(cursor_.peek(), "+-") && is_digit(cursor_.rest()[1])) {
            const bool negative = !cursor_.accept("+") && cursor_.accept("-");
            made.number = cursor_.number("an offset", "write a decimal or 0x constant");
            made.number = negative ? -made.number : made.number;
        } else if (made.root == Root::Variable && cursor_.peek() == '(') {
            skip_call();
            made = {.root = Root::Macro,
                    .root_name = std::string(text_.substr(begin, cursor_.at() - begin))};
        } else if (made.root == Root::Variable) {
            parse_file(made);
        }
        return made;
    }

    void skip_call() {
        int depth = 0;
        do {
            if (cursor_.done())
                cursor_.fail("expected ')'", argument_form);
            depth += (cursor_.peek() == '(') - (cursor_.peek() == ')');
            if (cursor_.peek() == '"')
                parse_string(cursor_);
            else
                cursor_.move_to(cursor_.at() + 1);
        } while (depth != 0);
    }

    void parse_special(ArgumentSpec& made, Span span) const {
        const std::string_view name = made.root_name;
        const size_t digits = name.find_first_of("0123456789");
        const auto number = parse_number(name.substr(std::min(digits, name.size())), 10);
        const std::string_view stem = number ? name.substr(0, digits) : name;
        made.number = number.value_or(0);
        if (name == "retval")
            made.root = Root::ReturnValue;
        else if (name == "duration")
            made.root = Root::Duration;
        else if (name == "params")
            made.root = Root::Parameters;
        else if (name == "vars")
            made.root = Root::Variables;
        else if (name == "comm")
            made.root = Root::TaskName;
        else if (stem == "arg" && made.number != 0)
            made.root = Root::AbiArgument;
        else if (stem == "stack")
            made.root = Root::Stack;
        else
            fail_at(span, fmt::format("unknown special variable '${}'", name),
                    "there are $retval, $duration, $params, $vars, $comm, $arg1 and up, $stack and "
                    "$stackN");
        if (stem == "stack" && number)
            add(made, Step::Kind::RawLoad, span).number = static_cast<i64>(made.number * 8);
    }

    void parse_file(ArgumentSpec& made) {
        const size_t begin = cursor_.at();
        if (!cursor_.accept("@"))
            return;
        std::string_view file = cursor_.take_while(
            [](char c) { return is_word(c) || c == '/' || c == '.' || c == '-'; });
        if (cursor_.peek() == '>' && file.ends_with('-'))
            file.remove_suffix(1);
        if (file.find('.') == npos || file.starts_with("user.")) {
            cursor_.move_to(begin);
            return;
        }
        made.root_file = file;
        cursor_.move_to(begin + 1 + file.size());
    }

    bool parse_postfix(ArgumentSpec& made, size_t operand_at) {
        const size_t begin = cursor_.at();
        if (const bool arrow = cursor_.accept("->"); arrow || cursor_.accept(".")) {
            const size_t name_at = cursor_.at();
            const std::string_view member = cursor_.word();
            if (!is_identifier(member))
                fail_at({name_at, 1}, "expected a member's name", argument_form);
            add(made, arrow ? Step::Kind::Arrow : Step::Kind::Dot, cursor_.since(name_at)).member =
                member;
            return true;
        }
        if (cursor_.accept("[")) {
            ArgumentSpec index = bracketed("]");
            Step& step = add(made, Step::Kind::Index, cursor_.since(begin));
            if (index.is_bare(Root::Constant))
                step.number = static_cast<i64>(index.number);
            else
                step.index.push_back(std::move(index));
            return true;
        }
        // A final @user applies to every step, and is left for parse_suffixes.
        if (cursor_.accept_word("@user") &&
            (cursor_.rest().starts_with("->") || is_one_of(cursor_.peek(), ".[") ||
             (cursor_.peek() == ')' && is_argument_ &&
              text_.find_first_not_of("*& ", bracket_at_) >= operand_at))) {
            add(made, Step::Kind::MarkUser, cursor_.since(begin));
            return true;
        }
        cursor_.move_to(begin);
        return false;
    }

    void parse_suffixes(ArgumentSpec& made, bool is_whole, bool takes_format = true) {
        for (;;) {
            if (cursor_.accept_word("@user"))
                made.user = true;
            else if (is_whole && cursor_.accept("?"))
                made.optional = true;
            else if (cursor_.accept_word("@return"))
                made.at_return = true;
            else if (takes_format && made.format.kind == Format::Kind::Natural &&
                     cursor_.accept(":"))
                made.format = parse_format(cursor_);
            else if (cursor_.peek() == '@')
                cursor_.fail("expected '@user' or '@return'", argument_form);
            else
                return;
        }
    }

    std::string_view text_;
    Cursor cursor_;
    bool is_argument_;
    size_t nodes_ = 0;
    size_t brackets_ = 0;   // how many are open
    size_t bracket_at_ = 0; // just after the innermost
};

} // namespace

int precedence_of(std::string_view sign) {
    const auto* found = std::ranges::find(binary_operators, sign, &BinaryOperator::text);
    return found != std::end(binary_operators) ? found->precedence : 0;
}

bool is_in_capitals(std::string_view name) {
    return is_identifier(name) && name.size() > 1 &&
           std::ranges::none_of(name, [](char c) { return c >= 'a'; });
}

ArgumentSpec grouped(ArgumentSpec inner) {
    ArgumentSpec group{.root = Root::Alternatives,
                       .span = inner.span,
                       .root_span = inner.span,
                       .body = inner.span};
    group.operands.push_back(std::move(inner));
    return group;
}

ArgumentSpec parse_argument(std::string_view text, Span where) {
    return ExpressionParser(text, where, true).argument();
}

std::vector<ArgumentSpec> parse_expressions(std::string_view text, Span where) {
    return ExpressionParser(text, where, false).list();
}

} // namespace probec
