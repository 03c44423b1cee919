// The variables of a call or a line for which an earlier marker stands in.
#include "probes/locations/scopes.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

class StandInScope final : public ImageScope {
public:
    StandInScope(const StandIn& stand_in, const Image::KnownPc& vantage, const Recovery* recovery)
        : ImageScope(stand_in.marker.function->image, &stand_in.marker.function->unit, vantage),
          stand_in_(stand_in),
          at_marker_(scope_at(image(), stand_in.marker,
                              expr::plus(vantage.program_counter,
                                         stand_in.marker.position.address - vantage.address),
                              recovery)) {}

    std::optional<Variable> local(const std::string& name) override {
        for (const auto& [own, variable] : stand_in_.variables)
            if (own == name)
                return variable;
        if (!stand_in_.callee)
            return at_marker_->local(name);
        for (const Die child : Children(*stand_in_.callee))
            if (tag_of(child) == DW_TAG_variable && name == name_of(child))
                return Variable{image().types().type_of(child), missing(Reason::OptimisedOut)};
        return std::nullopt;
    }

    std::vector<std::string> names(bool with_locals) override {
        if (!stand_in_.callee)
            return at_marker_->names(with_locals);
        const auto all = std::views::keys(stand_in_.variables);
        return {all.begin(), all.end()};
    }

    Variable result() override { return {}; }
    bool at_standard_entry() override { return false; }

private:
    const StandIn& stand_in_;
    std::unique_ptr<Scope> at_marker_;
};

} // namespace

std::unique_ptr<Scope> stand_in_scope(const StandIn& stand_in, const Image::KnownPc& vantage,
                                      const Recovery* recovery) {
    return std::make_unique<StandInScope>(stand_in, vantage, recovery);
}

} // namespace probec
