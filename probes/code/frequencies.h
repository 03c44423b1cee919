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

    // Sums of these are equal only if the instructions and edges run equally often in all. One that
    // is 0 says nothing.
    [[nodiscard]] u64 count(Flow::Index at) const { return counts_[at]; }
    [[nodiscard]] u64 count(Flow::Index from, Flow::Index to) const;

private:
    const Flow& flow_;
    std::vector<u64> counts_; // 0 where no path goes on to the function's end
    std::map<std::pair<Flow::Index, Flow::Index>, u64> into_joins_;
};

// By a return or a tail call.
bool leaves_function(const Flow& flow, Flow::Index at);

// The number of natural loops that hold an instruction.
u32 loop_depth(const Flow& flow, Flow::Index at);

} // namespace probec
