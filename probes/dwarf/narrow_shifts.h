// GCC describes a right shift of 8, 16 or 32 bits as one of 64, and a truncation as nothing at all.
// So `(u32)(x >> 3)` and `(u32)x >> 3` have the same description, and the second would take in
// bits that the program does not.
#pragma once

#include "common/model/expr.h"

namespace probec {

// A formula of GCC's for a value of `bits` bits. The result fails whenever the width of a shift is
// not known and makes a difference.
Expr with_checked_shifts(const Expr& formula, u64 bits);

} // namespace probec
