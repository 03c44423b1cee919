// The statements that may have been the last to assign a variable when the source reaches a site.
#pragma once

#include "probes/names/expanded_source.h"
#include "probes/sites/candidate.h"

namespace probec {

using Steps = std::set<size_t>; // of a SourceFlow

constexpr size_t opening_brace = 0; // the step that assigns the parameters

// The sites of a function ask about the same steps again and again.
struct KnownAssignments {
    // Whether each step may assign a variable, by the function's origin and the variable's name.
    std::map<std::pair<const void*, std::string>, std::vector<std::optional<bool>>> steps;
    // A variable's value at a marker of an instance, by Recovery::assignments_left.
    std::map<std::tuple<const void*, size_t, Position, int>, Expr> values;

    static KnownAssignments& of(const Function& function);
};

class ReachingAssignments {
public:
    // `site` is a statement's.
    ReachingAssignments(const Candidate& site, const FunctionSource& source, Die variable,
                        UnitMacros& macros);

    // Empty if they are not known, as in a statement that is under way and may assign the variable.
    [[nodiscard]] const Steps& assignments() const { return assignments_; }
    // Whether the variable is a local that has no value yet.
    [[nodiscard]] bool finds_none() const;
    // What an assignment gives the variable. Empty if that is not known.
    [[nodiscard]] std::vector<Token> value_in(size_t assignment) const;
    // Whether such a `value`, which reads the locals `operands`, is the same at the site.
    [[nodiscard]] bool keeps_meaning(size_t assignment, Tokens value,
                                     std::span<const std::string_view> operands) const;

    [[nodiscard]] bool is_at_site(size_t step) const { return own_.contains(step); }
    // Those on the way from `first` to the site, with no assignment between, that `is_passed` holds
    // for. A path ends where it does not.
    [[nodiscard]] Steps steps_after(const Steps& first,
                                    const std::function<bool(size_t)>& is_passed = {}) const;

    // Nothing for a row between two steps. What comes before the body is of its opening brace.
    [[nodiscard]] std::optional<size_t> step_of(const Row& row) const;
    [[nodiscard]] std::optional<size_t> step_at(Position marker) const;
    [[nodiscard]] bool is_at_start(Position marker, size_t step) const;

private:
    void find_own_steps();
    [[nodiscard]] bool may_assign(size_t step, std::string_view name) const;
    [[nodiscard]] std::vector<std::optional<bool>>
    changes_through_pointers(std::string_view name) const;
    [[nodiscard]] size_t variables_called(std::string_view name) const;

    const Candidate& site_;
    const Function& function_;
    const FunctionSource& source_;
    const SourceFlow& steps_;
    Die variable_;
    std::string_view name_;
    ExpandedSource expanded_;
    Steps own_;         // one of which the site is in
    Steps unchanged_;   // from whose start a path reaches the site with no assignment
    Steps assignments_; // that lead to those
};

} // namespace probec
