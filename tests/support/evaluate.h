// What an expression tree means, written down apart from the simplifier and the BPF compiler.
#pragma once

#include "common/model/expr.h"

#include <functional>

namespace probec::testing {

struct World {
    std::function<u64(u32 number)> reg;
    std::function<std::optional<u64>(u64 address, u64 size, Space space)> load;
    std::vector<u64> saved;
    u64 cpu = 0;
    std::function<std::optional<u64>(u64 id, u64 frame)> kept;
};

// Nothing where it fails.
std::optional<u64> evaluate(const Expr& tree, const World& world);
std::optional<u64> apply(Op op, u64 left, u64 right);

} // namespace probec::testing
