#pragma once

#include "common/arch/arch.h"
#include "common/elf/elf_file.h"

#include <functional>
#include <map>
#include <set>

namespace probec {

// What a kernel does to its code that the instructions do not show.
struct HiddenFlow {
    using Edge = std::pair<u64, u64>;
    std::vector<Edge> edges; // sorted: static branches and exception fix-ups
    u64 return_thunk = 0;    // jumping here is returning
};

// The control flow of one function. Where in doubt it has an edge too many.
class Flow {
public:
    using Index = u32;

    Flow(ElfFile& code, const Arch& arch, u64 entry, std::vector<Range> ranges,
         const HiddenFlow& hidden);

    // False if some bytes could not be decoded; then no answer below is a proof.
    [[nodiscard]] bool complete() const { return complete_; }
    [[nodiscard]] const std::vector<Instruction>& instructions() const { return instructions_; }
    [[nodiscard]] std::optional<Index> index_of(u64 address) const;
    [[nodiscard]] std::vector<Index> predecessors(Index at) const;
    [[nodiscard]] Effects effects(Index at) const;

    // Control arrives both from the code just before (or from the caller) and by a jump.
    [[nodiscard]] bool is_join(Index at) const;
    // The first instruction of the straight code, calls and all, that `at` is in.
    [[nodiscard]] Index start_of_run(Index at) const;
    // Several entries of a switch's table lead there.
    [[nodiscard]] bool is_shared_case(Index at) const {
        return shared_cases_.contains(instructions_[at].address);
    }
    [[nodiscard]] bool is_reachable(Index at) const { return order_[at] != unreached; }
    // Every path from the entry to `later` passes `earlier`.
    [[nodiscard]] bool dominates(Index earlier, Index later) const;
    // The instructions that can run without any of `barriers` having been reached.
    [[nodiscard]] std::vector<bool> reachable_without(const std::vector<Index>& barriers) const;
    // Visits what can run before `from`, nearest first, not looking past a false answer.
    void walk_back(Index from, const std::function<bool(Index)>& visit) const;

    // No path from the entry to `at` changes the register.
    [[nodiscard]] bool keeps_register(u32 number, Index at) const;
    // The function can end with a jump to another one.
    [[nodiscard]] bool may_tail_call() const { return may_tail_call_; }
    // An indirect jump has the shape of a switch's, and the function has a table for one.
    [[nodiscard]] bool is_switch(Index at) const;

private:
    static constexpr Index unreached = ~Index{0};

    void decode_ranges(std::vector<Range> ranges, u64 return_thunk);
    void add_jumps(const HiddenFlow& hidden);
    bool add_jump(Index from, u64 to);
    bool follow_detour(Index from, u64 to);
    void add_table_jumps();
    [[nodiscard]] bool falls_into_next(Index at) const;
    [[nodiscard]] std::vector<Index> successors(Index at) const;
    [[nodiscard]] bool changes_register(u32 number, Index at) const;
    void number_instructions();
    void find_dominators();

    ElfFile& code_;
    const Arch& arch_;
    std::vector<Instruction> instructions_;
    std::multimap<Index, Index> jumps_from_;
    std::multimap<Index, Index> jumps_to_;
    std::vector<bool> is_target_;
    std::set<u64> shared_cases_;
    Index entry_ = 0;
    std::vector<Index> order_; // in reverse postorder
    std::vector<Index> dominator_;
    bool complete_ = true;
    bool may_tail_call_ = false;
};

} // namespace probec
