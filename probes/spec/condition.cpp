// Parses --if, --count and --hist. Their text is appended to the spec's, so that a diagnostic can
// point into it. Each value that they name becomes a hidden argument unless the spec has it.

#include "common/model/limits.h"
#include "probes/spec/cursor.h"
#include "probes/spec/spec.h"

#include <fmt/core.h>

namespace probec {
namespace {

struct BinaryOperator {
    std::string_view text;
    int precedence;
};

// C's operators and precedences. Longer spellings come first, so that `<<` is not read as `<`.
constexpr BinaryOperator binary_operators[] = {
    {"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<=", 7}, {">=", 7},
    {"<<", 8}, {">>", 8}, {"|", 3},  {"^", 4},  {"&", 5},  {"<", 7},
    {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10},
};

Span append_text(Spec& spec, std::string_view option, std::string_view text) {
    if (text.size() > limits::spec_bytes)
        fail(fmt::format("{} can be at most {} bytes long", option, limits::spec_bytes),
             "move the logic into a script");
    spec.text += fmt::format(" {} {}", option, text);
    return {spec.text.size() - text.size(), text.size()};
}

// Finds or adds the argument for the expression at `where` in the spec's text, and gives its name.
std::string argument_for(Spec& spec, Span where, bool as_string) {
    const std::string text = spec.text.substr(where.begin, where.size);
    const auto named = std::ranges::find_if(spec.arguments, [&](const ArgumentSpec& one) {
        return !one.is_list() &&
               (one.name == text || spec.text.substr(one.span.begin, one.span.size) == text);
    });
    ArgumentSpec argument =
        named != spec.arguments.end() ? *named : parse_argument(spec.text, where);
    if (argument.is_list())
        fail_at(where, fmt::format("'{}' is not one value", text), "name one variable");
    const bool converts = as_string && argument.format.kind == Format::Kind::Natural &&
                          argument.root != ArgumentSpec::Root::TaskName;
    if (named != spec.arguments.end() && !converts)
        return argument.name;
    if (converts)
        argument.format = {.kind = Format::Kind::String, .span = where};
    argument.name = fmt::format("({}{})", text, converts ? ":string" : "");
    argument.hidden = true;
    if (std::ranges::count(spec.arguments, argument.name, &ArgumentSpec::name) == 0)
        add_argument(spec, argument);
    return argument.name;
}

class Parser {
public:
    Parser(const std::string& text, Span where) : cursor_(text, where) {}

    Condition parse() {
        Condition whole = binary(1);
        if (!cursor_.done())
            cursor_.fail("expected an operator", cursor_.peek() == '='
                                                     ? "compare with '=='"
                                                     : "a condition is written as in C");
        return whole;
    }

private:
    void count_node() {
        if (++nodes_ > limits::condition_nodes)
            cursor_.fail(
                fmt::format("a condition can have at most {} parts", limits::condition_nodes),
                "move the logic into a script");
    }

    Condition binary(int lowest) {
        Condition left = unary();
        for (;;) {
            cursor_.skip_space();
            const auto* found = std::ranges::find_if(binary_operators, [&](const auto& one) {
                return cursor_.rest().starts_with(one.text);
            });
            if (found == std::end(binary_operators) || found->precedence < lowest)
                return left;
            Condition joined{Condition::Kind::Operator,
                             std::string(found->text),
                             0,
                             {},
                             {cursor_.at(), found->text.size()}};
            cursor_.accept(found->text);
            joined.operands.push_back(std::move(left));
            joined.operands.push_back(binary(found->precedence + 1));
            left = std::move(joined);
        }
    }

    Condition unary() {
        count_node();
        cursor_.skip_space();
        const size_t begin = cursor_.at();
        for (const char* sign : {"!", "~", "-"})
            if (cursor_.accept(sign))
                return {Condition::Kind::Operator, sign, 0, {unary()}, {begin, 1}};
        if (cursor_.peek() == '"')
            return string();
        if (is_digit(cursor_.peek()))
            return number();
        if (cursor_.accept("(")) {
            Condition inner = binary(1);
            if (!cursor_.accept(")"))
                cursor_.fail("expected ')'", "for a cast, name it in the spec: NAME=(TYPE)VALUE");
            return inner;
        }
        return operand();
    }

    Condition number() {
        const size_t begin = cursor_.at();
        std::string_view digits = cursor_.word();
        digits = digits.substr(0, digits.find_last_not_of("uUlL") + 1);
        const bool is_octal = digits.size() > 1 && digits[0] == '0' && is_digit(digits[1]);
        const auto value = parse_number(digits, is_octal ? 8 : 0);
        if (!value)
            fail_at(cursor_.since(begin), "expected an integer of at most 64 bits",
                    "write it as in C: 4096, 0x1000 or 0644");
        return {Condition::Kind::Number, "", *value, {}, cursor_.since(begin)};
    }

    Condition string() {
        const size_t begin = cursor_.at();
        std::string bytes;
        for (cursor_.accept("\""); !cursor_.accept("\""); cursor_.move_to(cursor_.at() + 1)) {
            const bool escaped = cursor_.accept("\\");
            if (cursor_.done())
                fail_at(cursor_.since(begin), "this quote is not closed", "add a \"");
            const size_t known = std::string_view("nt\\\"").find(cursor_.peek());
            if (escaped && known == std::string_view::npos)
                cursor_.fail("unknown escape", R"(the escapes are \n, \t, \\ and \")");
            bytes += escaped ? "\n\t\\\""[known] : cursor_.peek();
        }
        return {Condition::Kind::String, bytes, 0, {}, cursor_.since(begin)};
    }

    Condition operand() {
        const size_t begin = cursor_.at();
        cursor_.take_while([](char c) { return c == '*' || c == '&' || c == '$' || c == '%'; });
        if (cursor_.word().empty())
            cursor_.fail("expected a value", "for example: count > 4096 && $comm == \"cat\"");
        while (cursor_.accept("->") || cursor_.accept(".") || cursor_.accept("@") ||
               cursor_.accept(":") || cursor_.accept("[") || cursor_.accept("]"))
            cursor_.word();
        const Span span = cursor_.since(begin);
        cursor_.move_to(begin);
        const std::string text(cursor_.rest().substr(0, span.size));
        cursor_.move_to(begin + span.size);
        const bool is_constant = is_identifier(text) && text.size() > 1 &&
                                 std::ranges::none_of(text, [](char c) { return c >= 'a'; });
        return {
            is_constant ? Condition::Kind::Constant : Condition::Kind::Argument, text, 0, {}, span};
    }

    Cursor cursor_;
    size_t nodes_ = 0;
};

void name_arguments(Spec& spec, Condition& condition) {
    const bool beside_string =
        (condition.text == "==" || condition.text == "!=") &&
        std::ranges::count(condition.operands, Condition::Kind::String, &Condition::kind) != 0;
    for (Condition& operand : condition.operands) {
        if (operand.kind == Condition::Kind::Argument)
            operand.text = argument_for(spec, operand.span, beside_string);
        name_arguments(spec, operand);
    }
}

} // namespace

Condition add_condition(Spec& spec, std::string_view text) {
    const Span where = append_text(spec, "--if", text);
    Condition holder{.operands = {Parser(spec.text, where).parse()}};
    name_arguments(spec, holder);
    return std::move(holder.operands[0]);
}

Tally add_tally(Spec& spec, Tally::Kind kind, std::string_view text) {
    const Span where = append_text(spec, kind == Tally::Kind::Count ? "--count" : "--hist", text);
    return {kind, argument_for(spec, where, false), std::string(text), where};
}

} // namespace probec
