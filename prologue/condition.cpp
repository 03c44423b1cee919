#include "prologue/condition.h"

#include "common/base/text.h"
#include "common/model/errno_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace probec {
namespace {

using expr::binary;

struct Number {
    Expr value;
    bool is_unsigned = false;
};

std::optional<u64> enumerator_in(const ValueType& type, const std::string& name) {
    const auto found = std::ranges::find(type.enumerators, name, &Enumerator::name);
    return found != type.enumerators.end() ? std::optional(found->value) : std::nullopt;
}

class Compiler {
public:
    Compiler(const Site& site, const PayloadLayout& layout) : site_(site), layout_(layout) {}

    [[nodiscard]] Number compile(const Condition& node) const {
        switch (node.kind) {
        case Condition::Kind::Number: return {expr::constant(node.number), node.number >> 63 != 0};
        case Condition::Kind::Constant: return {expr::constant(constant(node))};
        case Condition::Kind::Argument: return argument(node);
        case Condition::Kind::String:
            fail_at(node.span, "a string can only be compared with a variable",
                    "write NAME == \"text\" or NAME != \"text\"");
        case Condition::Kind::Operator: break;
        }
        if (node.operands.size() == 1)
            return unary(node.text, compile(node.operands[0]));
        if (node.text == "==" || node.text == "!=")
            for (const size_t side : {0U, 1U})
                if (node.operands[side].kind == Condition::Kind::String &&
                    node.operands[1 - side].kind == Condition::Kind::Argument)
                    return {binary(node.text == "==" ? Op::Equal : Op::NotEqual,
                                   difference(node.operands[1 - side], node.operands[side]), 0)};
        return combine(node.text, compile(node.operands[0]), compile(node.operands[1]));
    }

private:
    [[nodiscard]] u64 constant(const Condition& node) const {
        for (const Argument& one : site_.arguments)
            if (const auto value = enumerator_in(*one.type, node.text))
                return *value;
        if (node.text == "NULL")
            return 0;
        const auto number = errno_number(node.text);
        if (!number)
            fail_at(node.span, fmt::format("unknown constant '{}'", node.text),
                    "errno names and the enumerators of the arguments are known, but not macros: "
                    "write the number");
        return *number;
    }

    [[nodiscard]] static Expr if_available(size_t index, Expr value) {
        return expr::select(binary(Op::And, expr::payload(index / 64 * 8), u64{1} << index % 64),
                            expr::failure(), std::move(value));
    }

    [[nodiscard]] Number argument(const Condition& node) const {
        const size_t index = argument_index(site_, node.text);
        const ValueType& type = *site_.arguments[index].type;
        if (type.is_copied() || type.kind == ValueType::Kind::Float)
            fail_at(node.span, fmt::format("'{}' is neither an integer nor a pointer", type.name),
                    "name one of its members, or compare it with a string");
        return {if_available(index, expr::payload(layout_.word_at(index))),
                !type.is_signed && type.bits == 64};
    }

    // An expression that is zero if the two strings are equal.
    [[nodiscard]] Expr difference(const Condition& variable, const Condition& literal) const {
        const size_t index = argument_index(site_, variable.text);
        const ValueType& type = *site_.arguments[index].type;
        if (!site_.arguments[index].location)
            return expr::failure();
        const bool is_string = type.kind == ValueType::Kind::String;
        if (!is_string && type.kind != ValueType::Kind::Characters)
            fail_at(variable.span, fmt::format("'{}' is not a string", type.name),
                    "remove its type, or compare it with a number");
        const u64 longest = is_string ? type.size - 2 : type.size;
        if (literal.text.size() > longest)
            fail_at(literal.span,
                    fmt::format("this can never match: the variable has at most {}",
                                counted(longest, "character")),
                    "shorten it; --string-size sets how much of a string is copied");
        const u64 compared = std::min<u64>(literal.text.size() + 1, type.size);
        Expr differing = expr::constant(0);
        for (u64 at = 0; at < compared; at += 8) {
            const u64 size = std::min<u64>(compared - at, 8);
            u64 expected = 0;
            std::memcpy(&expected, literal.text.c_str() + at, size);
            const Expr word =
                expr::extend(expr::payload(layout_.copy_at[index] + at), size * 8, false);
            differing = binary(Op::Or, differing, binary(Op::Xor, word, expected));
        }
        return if_available(index, differing);
    }

    static Number unary(std::string_view sign, const Number& operand) {
        if (sign == "!")
            return {binary(Op::Equal, operand.value, 0)};
        return {sign == "~" ? binary(Op::Xor, operand.value, ~u64{0})
                            : binary(Op::Subtract, expr::constant(0), operand.value),
                operand.is_unsigned};
    }

    static Number combine(std::string_view sign, const Number& left, const Number& right) {
        const Expr& a = left.value;
        const Expr& b = right.value;
        const bool is_unsigned = left.is_unsigned || right.is_unsigned;
        const Op less = is_unsigned ? Op::LessUnsigned : Op::LessSigned;
        if (sign == "&&")
            return {expr::select(a, binary(Op::NotEqual, b, 0), expr::constant(0))};
        if (sign == "||")
            return {expr::select(a, expr::constant(1), binary(Op::NotEqual, b, 0))};
        if (sign == "<" || sign == ">")
            return {sign == "<" ? binary(less, a, b) : binary(less, b, a)};
        if (sign == "<=" || sign == ">=")
            return {binary(Op::Equal, sign == ">=" ? binary(less, a, b) : binary(less, b, a), 0)};
        if (sign == "==" || sign == "!=")
            return {binary(sign == "==" ? Op::Equal : Op::NotEqual, a, b)};
        if (sign == "<<" || sign == ">>")
            return {binary(sign == "<<"       ? Op::ShiftLeft
                           : left.is_unsigned ? Op::ShiftRight
                                              : Op::ShiftRightSigned,
                           a, b),
                    left.is_unsigned};
        return {arithmetic(sign[0], a, b, is_unsigned), is_unsigned};
    }

    static Expr arithmetic(char sign, const Expr& a, const Expr& b, bool is_unsigned) {
        switch (sign) {
        case '+': return binary(Op::Add, a, b);
        case '-': return binary(Op::Subtract, a, b);
        case '*': return binary(Op::Multiply, a, b);
        case '&': return binary(Op::And, a, b);
        case '|': return binary(Op::Or, a, b);
        case '^': return binary(Op::Xor, a, b);
        case '/': return binary(is_unsigned ? Op::DivideUnsigned : Op::DivideSigned, a, b);
        default:
            return is_unsigned ? binary(Op::ModuloUnsigned, a, b)
                               : binary(Op::Subtract, a,
                                        binary(Op::Multiply, binary(Op::DivideSigned, a, b), b));
        }
    }

    const Site& site_;
    const PayloadLayout& layout_;
};

} // namespace

size_t argument_index(const Site& site, const std::string& name) {
    const auto found = std::ranges::find(site.arguments, name, &Argument::name);
    if (found == site.arguments.end())
        throw std::logic_error("a site lacks the argument " + name);
    return static_cast<size_t>(found - site.arguments.begin());
}

Expr compile_condition(const Condition& condition, const Site& site, const PayloadLayout& layout) {
    constexpr u64 heaviest = 5000;
    Expr value = Compiler(site, layout).compile(condition).value;
    if (value->weight > heaviest)
        fail_at(condition.span, "this condition is too long for a prologue",
                "move the logic into a script");
    return value;
}

} // namespace probec
