// Relates the markers of one instance to the control flow of its source: which can come next after
// each by the source, and which do in the machine code.
#pragma once

#include "probes/sites/candidate.h"
#include "probes/sites/function_source.h"

namespace probec {

class MarkerGraph {
public:
    // Of the source's flow. One more, end(), stands for the function's end.
    using Steps = std::set<size_t>;
    using Edges = std::vector<size_t> SourceStep::*;

    struct Marker {
        const Row* row = nullptr;
        size_t step = 0;
    };
    // What the code comes to first after a marker.
    struct Sequel {
        Steps expected;       // by the source
        Steps surprises;      // not by the source
        std::set<u64> places; // the addresses of both
        bool decides = false; // the marker's own test has a branch on the way
    };
    // The instructions that stand for the markers of one step, in place of its rows at a join.
    struct Stops {
        size_t step = 0;
        std::set<Flow::Index> instructions;
    };

    // Null without the source, and for a function that GCC has split.
    static const MarkerGraph* of(const Function& function, size_t instance);
    MarkerGraph(const Function& function, size_t instance, const FunctionSource& source);

    [[nodiscard]] const FunctionSource& source() const { return source_; }
    [[nodiscard]] const SourceStep& step(size_t index) const { return steps_[index]; }
    [[nodiscard]] std::optional<size_t> step_of(const SourceStatement& statement) const;
    [[nodiscard]] std::optional<size_t> step_of(const Row& row) const;
    [[nodiscard]] std::optional<size_t> step_with(const Token& token) const;
    [[nodiscard]] std::optional<size_t> step_of_code(Flow::Index at) const;
    // Whether the row is the marker at which some call of the function begins.
    [[nodiscard]] bool is_entry(const Row& row) const {
        return source_.has_marker(instance_, row) && !step_of(row);
    }
    [[nodiscard]] size_t end() const { return steps_.size(); }
    // Of each step, with end().
    [[nodiscard]] std::vector<std::vector<size_t>> successors() const;
    // Those of every copy of the function.
    [[nodiscard]] const std::vector<Marker>& markers() const { return markers_; }
    [[nodiscard]] const Steps& marked() const { return marked_; }
    // Those with a call or a store.
    [[nodiscard]] const Steps& acting() const { return acting_; }
    // Whether it is one of those, and is not seen to skip that at times.
    [[nodiscard]] bool cannot_vanish(size_t step) const;

    // Up to and with the first of `barriers` on each path.
    [[nodiscard]] Steps reached(size_t from, Edges edges, const Steps& barriers) const;
    [[nodiscard]] Steps reached_until(size_t from, Edges edges,
                                      const std::function<bool(size_t)>& is_barrier) const;
    // Those of `marked` that can come next, with the end.
    [[nodiscard]] Steps next_of(size_t step, const Steps& marked) const;
    // By the instance, on every path to the marker's address.
    [[nodiscard]] bool is_surely_passed(const Marker& marker) const;
    [[nodiscard]] Sequel sequel_of(const Marker& marker, const Steps& expected,
                                   const Stops& stops) const;

private:
    [[nodiscard]] std::optional<size_t> step_at(const LineAndColumn& place) const;
    [[nodiscard]] bool has_condition(Flow::Index at, size_t step) const;
    [[nodiscard]] bool may_end_function(const SourceStep& step) const;
    [[nodiscard]] bool ends_turn(const Row& marker, size_t step) const;
    // The expected steps that begin at an instruction, or else the first other one but `own`.
    [[nodiscard]] Steps met_at(Flow::Index at, u64 first_view, size_t own, const Steps& expected,
                               const Stops& stops) const;

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    FunctionSource source_;
    const SourceFlow& steps_;
    std::vector<Marker> markers_;
    Steps marked_;
    Steps acting_;
    std::multimap<size_t, Flow::Index> actions_; // of those
};

} // namespace probec
