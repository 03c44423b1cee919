#include "common/model/arithmetic.h"

namespace probec {
namespace {

using expr::binary;

bool is_unsigned_int(IntegerType type) {
    return type.is_unsigned && !type.is_long;
}

Expr arithmetic(char sign, const Expr& a, const Expr& b, bool is_unsigned) {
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

Expr comparison(std::string_view sign, const Expr& a, const Expr& b, bool is_unsigned) {
    const Op less = is_unsigned ? Op::LessUnsigned : Op::LessSigned;
    if (sign == "==" || sign == "!=")
        return binary(sign == "==" ? Op::Equal : Op::NotEqual, a, b);
    if (sign == "<" || sign == ">")
        return sign == "<" ? binary(less, a, b) : binary(less, b, a);
    return binary(Op::Equal, sign == ">=" ? binary(less, a, b) : binary(less, b, a), 0);
}

class Operation {
public:
    Operation(std::string_view sign, Span span, std::vector<Diagnostic>& warnings)
        : sign_(sign), span_(span), warnings_(warnings) {}

    Number unary(const Number& a) {
        if (sign_ == "!")
            return {binary(Op::Equal, whole(a), 0)};
        if (sign_ == "+")
            return a;
        return result(sign_ == "~" ? binary(Op::Xor, a.value, ~u64{0})
                                   : binary(Op::Subtract, expr::constant(0), a.value),
                      a.type, true, true);
    }

    Number choose(const Number& condition, const Number& a, const Number& b) {
        const IntegerType type = common_type(a.type, b.type);
        return result(expr::select(whole(condition), low_bits(a, type), low_bits(b, type)), type,
                      a.may_be_negative || b.may_be_negative, is_outside(a) || is_outside(b));
    }

    Number combine(const Number& a, const Number& b) {
        if (sign_ == "&&")
            return {expr::select(whole(a), binary(Op::NotEqual, whole(b), 0), expr::constant(0))};
        if (sign_ == "||")
            return {expr::select(whole(a), expr::constant(1), binary(Op::NotEqual, whole(b), 0))};
        if (sign_ == "<<")
            return result(binary(Op::ShiftLeft, a.value, whole(b)), a.type, a.may_be_negative,
                          true);
        if (sign_ == ">>")
            return result(binary(a.is_unsigned_long() ? Op::ShiftRight : Op::ShiftRightSigned,
                                 whole(a), whole(b)),
                          a.type, a.may_be_negative, false);
        const IntegerType type = common_type(a.type, b.type);
        const bool is_unsigned = type.is_long && type.is_unsigned;
        const bool either_negative = a.may_be_negative || b.may_be_negative;
        if (std::string_view("<>=!").find(sign_[0]) != std::string_view::npos)
            return {comparison(sign_, converted(a, type), converted(b, type), is_unsigned)};
        if (sign_ == "/" || sign_ == "%")
            return result(arithmetic(sign_[0], converted(a, type), converted(b, type), is_unsigned),
                          type, either_negative, false);
        const Expr value = arithmetic(sign_[0], low_bits(a, type), low_bits(b, type), is_unsigned);
        if (sign_ == "&")
            return result(value, type, a.may_be_negative && b.may_be_negative,
                          is_outside(a) && is_outside(b));
        if (sign_ == "|" || sign_ == "^")
            return result(value, type, either_negative, is_outside(a) || is_outside(b));
        return result(value, type, either_negative || sign_ == "-", true);
    }

private:
    // Whether the number may not fit an `unsigned int`.
    static bool is_outside(const Number& number) { return number.wraps || number.may_be_negative; }

    Expr whole(const Number& number) { return whole_value(number, warnings_); }

    // An operand of an operator whose low 32 bits depend only on those of its operands.
    Expr low_bits(const Number& number, IntegerType type) {
        return type.is_long ? whole(number) : number.value;
    }

    Expr converted(const Number& number, IntegerType type) {
        if (is_unsigned_int(type) && number.may_be_negative)
            warnings_.push_back(diagnose_at(
                span_,
                "C would make a negative operand 'unsigned int' here, but probec keeps its sign",
                "cast the other operand to (s32), or this one to (u32)"));
        return whole(number);
    }

    [[nodiscard]] Number result(Expr value, IntegerType type, bool may_be_negative,
                                bool may_wrap) const {
        if (const auto known = constant_of(value)) {
            may_be_negative = static_cast<i64>(*known) < 0;
            may_wrap = *known >> 32 != 0;
        }
        return {std::move(value), type, may_be_negative && !type.is_unsigned,
                may_wrap && is_unsigned_int(type) ? std::optional(span_) : std::nullopt};
    }

    std::string_view sign_;
    Span span_;
    std::vector<Diagnostic>& warnings_;
};

} // namespace

IntegerType common_type(IntegerType a, IntegerType b) {
    if (a.is_long != b.is_long)
        return a.is_long ? a : b;
    return {a.is_long, a.is_unsigned || b.is_unsigned};
}

Number promoted(Expr value, u64 bits, bool is_signed) {
    const bool may_be_negative =
        is_signed && static_cast<i64>(constant_of(value).value_or(~u64{0})) < 0;
    return {
        std::move(value), {bits > 32, !is_signed && (bits == 32 || bits == 64)}, may_be_negative};
}

Number literal_number(u64 value, IntegerType type) {
    return promoted(expr::constant(value), type.is_long ? 64 : 32, !type.is_unsigned);
}

Expr whole_value(const Number& number, std::vector<Diagnostic>& warnings) {
    if (number.wraps)
        warnings.push_back(diagnose_at(
            *number.wraps, "in C this would wrap around at 32 bits, but probec computes with 64",
            "cast the result to (u32) to get C's answer, or an operand to (long)"));
    return number.value;
}

Number apply_operator(std::string_view sign, Span span, const std::vector<Number>& operands,
                      std::vector<Diagnostic>& warnings) {
    Operation operation(sign, span, warnings);
    return operands.size() == 1   ? operation.unary(operands[0])
           : operands.size() == 2 ? operation.combine(operands[0], operands[1])
                                  : operation.choose(operands[0], operands[1], operands[2]);
}

} // namespace probec
