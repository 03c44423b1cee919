// Nests the steps of one task into calls.
//
// The function tracer shows entries alone, each with its return address. That tells the caller and
// the call instruction. A tail call has the return address of the function that made it.
//
// A function without an ftrace site, such as one of lib/ or a copy of an inline function, shows
// only as a caller. Its call is inferred from the open function that has a direct call of it.
#pragma once

#include "common/model/traced_step.h"
#include "probes/paths/machine_code.h"

namespace probec {

class Symbolizer;

// A call, or a probe's hit among its caller's calls.
struct TracedCall {
    std::string name; // of the symbol
    std::string module;
    LinkedAddress function; // its image is null if no file is known
    u64 site = 0;           // in the caller: the return address, or the probed instruction
    bool is_tail_call = false;
    bool is_traced = true; // if not, nothing is known of what it called
    const TracedStep* step = nullptr;
    std::optional<u64> result;
    std::vector<TracedCall*> calls;

    [[nodiscard]] bool is_inferred() const { return step == nullptr; }
    [[nodiscard]] bool is_hit() const {
        return step != nullptr && step->kind == TracedStep::Kind::Hit;
    }
};

struct CallTree {
    std::deque<TracedCall> calls; // the root is first
    bool has_warning = false;     // the kernel ran a WARN()
};

// A call of a function that has no ftrace site.
TracedCall inferred_call(LinkedAddress function);

// The first of `steps` is the entry of the root. Interrupts and page faults are left out.
CallTree call_tree(std::span<const TracedStep> steps, Symbolizer& symbolizer, MachineCodes& codes);

} // namespace probec
