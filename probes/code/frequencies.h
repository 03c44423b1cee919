// Which instructions of a function run equally often, unless the program dies between them.
//
// As many executions leave an instruction as reach it. So the counts on the edges outside a
// spanning tree determine all others. With arbitrary 64-bit numbers for those, two instructions get
// the same count only if the equations force it.
#pragma once

#include "probes/code/flow.h"

namespace probec {

class Frequencies {
public:
    explicit Frequencies(const Flow& flow);

    [[nodiscard]] bool are_equal(Flow::Index one, Flow::Index other) const {
        return counts_[one] == counts_[other] &&
               (counts_[one] != 0 ||
                flow_.basic_block_start(one) == flow_.basic_block_start(other));
    }

private:
    const Flow& flow_;
    std::vector<u64> counts_; // 0 where no path goes on to the function's end
};

// The number of natural loops that hold an instruction.
u32 loop_depth(const Flow& flow, Flow::Index at);

} // namespace probec
