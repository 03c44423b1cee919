// Finds where a call or a statement begins if the compiler did not mark it, as Clang never does.
//
// It begins on each edge by which control first enters its instructions. That is unsure, as they
// may have been moved, or copied by unrolling a loop, unless there is a witness: the function's
// entry, or a store, call or static branch, which the optimiser cannot add or move under another
// condition. By the source, the witness must run exactly as often as the call or statement. By the
// machine code, each of its copies must run exactly as often as one of the entries.
//
// Code without a witness may be proved by the tests that lead to it; see matching_tests.h.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

class UnmarkedCode {
public:
    struct Entry {
        Flow::Index at = 0;
        std::vector<Flow::Index> only_from; // as in Candidate
    };

    // `own` is the code of a call of `instance`, or of one of its statements.
    UnmarkedCode(const Function& function, size_t instance, std::set<Flow::Index> own);

    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
    // Whether each execution passes exactly one of the entries, and nothing else does. `statement`
    // is the first token of that, or null for a call.
    [[nodiscard]] bool is_proved(const Token* statement = nullptr) const;
    // The same by a witness alone.
    [[nodiscard]] bool has_witness(const Token* statement) const;

private:
    // Places with equal ones run equally often. It is a region of an instance's source.
    using Frequency = std::pair<size_t, u32>;

    void find_entries();
    [[nodiscard]] bool is_own_loop(Flow::Index header, Flow::Index latch) const;
    [[nodiscard]] bool is_merged(size_t instance) const;
    [[nodiscard]] bool is_test(Flow::Index at) const;
    [[nodiscard]] bool acts(Flow::Index at) const;
    [[nodiscard]] const SourceRegion* region_of_call(size_t instance, bool is_first) const;
    [[nodiscard]] Frequency outermost(Frequency frequency, bool is_first) const;
    [[nodiscard]] std::optional<Frequency> frequency_of(Flow::Index at, bool is_first) const;
    [[nodiscard]] bool keeps_its_loops(Flow::Index witness) const;
    [[nodiscard]] bool may_have_merged_twin(size_t instance) const;
    [[nodiscard]] bool follows_merged_action(Flow::Index at) const;
    [[nodiscard]] std::optional<Flow::Index> provable_counter() const;
    [[nodiscard]] bool is_placed_by_tests(const Token* statement) const;
    [[nodiscard]] bool has_every_turn(Flow::Index counter) const;
    [[nodiscard]] bool pairs_with(const std::vector<Flow::Index>& copies) const;
    [[nodiscard]] std::vector<Flow::Index> copies_of(Flow::Index witness) const;
    [[nodiscard]] std::optional<Flow::Index> counter_of(const Entry& entry) const;

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    std::set<Flow::Index> own_;
    std::vector<Entry> entries_;
};

// Whether the instance is a kernel's trace_*() function. A macro defines those: they begin with a
// static branch, and assign no parameter.
bool is_tracepoint_call(const Function& function, size_t instance);

} // namespace probec
