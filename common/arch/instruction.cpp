#include "common/arch/instruction.h"

namespace probec {

Outcome outcome_of(const Semantics::Comparison& comparison, u64 left, u64 right) {
    // With the operands in the top bits, every size has the same carry and sign.
    const u64 unused = 64U - comparison.bits;
    const u64 a = left << unused;
    const u64 b = right << unused;
    const bool subtracts = comparison.kind == Semantics::Comparison::Kind::Subtract;
    const bool adds = comparison.kind == Semantics::Comparison::Kind::Add;
    const u64 result = subtracts ? a - b : adds ? a + b : a & b;
    const u64 overflows = (subtracts ? a ^ b : adds ? ~(a ^ b) : 0) & (a ^ result);
    return {result >> unused, result >> 63 != 0, subtracts ? a < b : adds && result < a,
            overflows >> 63 != 0};
}

} // namespace probec
