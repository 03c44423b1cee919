// C's integer operators, as arguments and conditions have them: always 64 bits wide, and unsigned
// only if an operand has an unsigned 64-bit type.
//
// C differs where it computes in `unsigned int`. So each number also has the type that C would give
// it, and there is a warning where the two can differ.
#pragma once

#include "common/base/error.h"
#include "common/model/expr.h"

#include <string_view>
#include <vector>

namespace probec {

// A type after C's integer promotions.
struct IntegerType {
    bool is_long = false;
    bool is_unsigned = false;
};

// C's usual arithmetic conversions.
IntegerType common_type(IntegerType a, IntegerType b);

struct Number {
    Expr value;
    IntegerType type;
    bool may_be_negative = false;
    std::optional<Span> wraps; // the operator after which only the low 32 bits are as in C

    [[nodiscard]] bool is_unsigned_long() const { return type.is_long && type.is_unsigned; }
};

// `value` is already extended from `bits` to 64.
Number promoted(Expr value, u64 bits, bool is_signed);
Number literal_number(u64 value, IntegerType type);

// The value, for a use that sees all its bits.
Expr whole_value(const Number& number, std::vector<Diagnostic>& warnings);

// Takes one to three operands. The sign of the conditional operator is "?".
Number apply_operator(std::string_view sign, Span span, const std::vector<Number>& operands,
                      std::vector<Diagnostic>& warnings);

} // namespace probec
