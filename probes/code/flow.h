#pragma once

#include "common/arch/arch.h"
#include "common/elf/elf_file.h"

#include <functional>
#include <map>
#include <set>

namespace probec {

// Control flow that disassembly does not show.
struct HiddenFlow {
    using Edge = std::pair<u64, u64>;
    std::vector<Edge> static_branches; // sorted; from __jump_table
    std::vector<Edge> fixups;          // sorted; from __ex_table
    std::vector<u64>
        bugs; // sorted; the traps in __bug_table after which the kernel does not resume
    std::vector<u64> noreturn_functions;
    u64 return_thunk = 0; // a jump to this address is a return

    // The target of the static branch at `address`, if there is one.
    [[nodiscard]] std::optional<u64> static_branch_at(u64 address) const;
};

// The control-flow graph of one function, with a node per instruction. Doubtful edges are included.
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
    [[nodiscard]] std::vector<Index> successors(Index at) const;
    [[nodiscard]] const Effects& effects(Index at) const;

    // Whether `at` is reached both by a jump and by falling through (at the entry, by the call).
    [[nodiscard]] bool is_join(Index at) const;
    // The start of the basic block that holds `at`. Calls do not end a block.
    [[nodiscard]] Index basic_block_start(Index at) const;
    // From `at` to the end of its basic block, with the branch that ends it.
    [[nodiscard]] std::vector<Index> rest_of_block(Index at) const;
    // Whether several entries of a switch's jump table point at `at`.
    [[nodiscard]] bool is_shared_case(Index at) const {
        return shared_cases_.contains(instructions_[at].address);
    }
    [[nodiscard]] bool is_reachable(Index at) const { return order_[at] != unreached; }
    // Every path from the entry to `later` passes `earlier`.
    [[nodiscard]] bool dominates(Index earlier, Index later) const;
    // The last instruction that every path to `at` passes before it. For the entry, itself.
    [[nodiscard]] Index dominator_of(Index at) const { return dominator_[at]; }
    // The position in reverse postorder, in which only a loop's edges lead back.
    [[nodiscard]] Index rank(Index at) const { return order_[at]; }
    // The instructions that can run without any of `barriers` having been reached.
    [[nodiscard]] std::vector<bool> reachable_without(const std::vector<Index>& barriers) const;
    // Visits what can run before `from`, breadth first. A path ends where `visit` returns false.
    void walk_back(Index from, const std::function<bool(Index)>& visit) const;

    // The same for what can run after it.
    void walk_on(Index from, const std::function<bool(Index)>& visit) const;
    // Whether a path from after `from` arrives at `to` without passing one of `barriers`.
    [[nodiscard]] bool leads_to(Index from, Index to, const std::set<Index>& barriers = {}) const;
    // Whether a path from the entry arrives at `at` with no instruction for which `is_barrier`
    // holds.
    [[nodiscard]] bool is_reached_without(Index at,
                                          const std::function<bool(Index)>& is_barrier) const;

    // Whether it is the stack pointer, or a frame pointer that the function sets up.
    [[nodiscard]] bool is_stack_base(std::optional<u32> number) const;
    // The last instructions to write the register on the paths to `at`.
    [[nodiscard]] std::set<Index> writers_of(u32 number, Index at) const;
    [[nodiscard]] bool changes_register(u32 number, Index at) const;
    // No path from the entry to `at` changes the register.
    [[nodiscard]] bool keeps_register(u32 number, Index at) const;
    // The function can end with a jump to another one.
    [[nodiscard]] bool may_tail_call() const { return may_tail_call_; }
    // Whether `at` is such a jump or branch, to a known address.
    [[nodiscard]] bool jumps_out(Index at) const {
        return instructions_[at].is_direct_jump() && !is_source_[at];
    }
    // Whether the indirect jump at `at` goes through a switch's jump table.
    [[nodiscard]] bool is_switch(Index at) const;

private:
    using Tables = std::map<u64, std::set<u64>>; // the targets of each jump table
    static constexpr Index unreached = ~Index{0};

    void decode_ranges(std::vector<Range> ranges, const HiddenFlow& hidden);
    void add_jumps(const HiddenFlow& hidden);
    bool add_jump(Index from, u64 to);
    bool follow_detour(Index from, u64 to);
    Tables find_tables();
    [[nodiscard]] std::set<u64> tables_of(Index jump, const Tables& tables) const;
    void add_table_jumps();
    // In computed_jumps.cpp.
    [[nodiscard]] Expr assigned_by(Index at, u32 number) const;
    [[nodiscard]] Expr with_constants(const Expr& tree, Index at, int depth = 0) const;
    [[nodiscard]] u64 cases_before(Index load, const Expr& index) const;
    [[nodiscard]] std::vector<u64> computed_targets(Index jump) const;
    void add_computed_jumps();
    [[nodiscard]] std::vector<Index> known_predecessors(Index at) const; // reachable or not
    [[nodiscard]] bool falls_into_next(Index at) const;
    void walk(Index from, std::vector<Index> (Flow::*neighbours)(Index) const,
              const std::function<bool(Index)>& visit) const;
    [[nodiscard]] Effects decode_effects(Index at) const;
    [[nodiscard]] bool has_frame_pointer() const;
    void number_instructions();
    void find_dominators();

    ElfFile& code_;
    const Arch& arch_;
    std::vector<Instruction> instructions_;
    std::multimap<Index, Index> jumps_from_;
    std::multimap<Index, Index> jumps_to_;
    std::vector<bool> is_source_; // of a jump
    std::vector<bool> is_target_;
    mutable std::map<Index, Effects> effects_;      // a cache
    mutable std::optional<bool> has_frame_pointer_; // a cache
    std::set<u64> shared_cases_;
    Index entry_ = 0;
    std::vector<Index> order_; // in reverse postorder
    std::vector<Index> dominator_;
    bool complete_ = true;
    bool may_tail_call_ = false;
};

} // namespace probec
