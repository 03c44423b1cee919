// Runs C source symbolically from a statement's marker on, as far as it only computes. That gives
// the condition on which a later place is reached, and the variables there, in terms of the marker.
#pragma once

#include "probes/locations/c_expression.h"
#include "probes/sites/source_effects.h"
#include "probes/sites/source_routes.h"

namespace probec {

class SourceWalk {
public:
    // The marker must have an instance, and the source of that must be at hand.
    SourceWalk(const Candidate& marker, KernelNames& names, SourceEffects& effects);

    // `is_expanded` says whether the text has had its macros expanded.
    void take(const std::vector<RouteStep>& steps, bool is_expanded);
    // Goes into a function. Its parameters become the only variables.
    void call(Die callee, const std::vector<Tokens>& arguments, bool is_expanded);

    [[nodiscard]] bool never_arrives() const { return constant_of(guard_) == 0; }
    // Whether a step could not be followed, so that only never_arrives() still holds.
    [[nodiscard]] bool is_lost() const { return is_lost_; }
    // Whether a test was understood, and needs a value that is unavailable.
    [[nodiscard]] bool lacks_value() const { return lacks_value_; }
    // The function that the walk is in.
    [[nodiscard]] Die subprogram() const;
    [[nodiscard]] StandIn stand_in() const;

private:
    [[nodiscard]] std::optional<SourceValue> value(Tokens text, const Type& type) const;
    [[nodiscard]] Expr truth(Tokens condition) const;
    [[nodiscard]] Expr truth_of_all(const std::vector<Tokens>& operands, bool is_or) const;
    [[nodiscard]] bool only_computes(Tokens text) const;
    [[nodiscard]] bool is_harmless_operand(Tokens text) const;
    [[nodiscard]] const Type* type_of_local(std::string_view name) const;
    void bind(std::string_view name, const Type& type, Tokens text);
    bool assign(Tokens statement);
    void pass(Tokens text, bool is_statement);

    const Candidate& marker_;
    const Function& function_;
    KernelNames& names_;
    SourceEffects& effects_;
    Bindings bindings_;
    std::vector<std::pair<std::string, Variable>> parameters_; // of the last call
    Expr guard_ = expr::constant(1);
    bool is_expanded_ = false;
    bool is_lost_ = false;
    bool lacks_value_ = false;
};

} // namespace probec
