// The variables of a call or a line for which an earlier marker stands in.
#include "probes/locations/scopes.h"

#include "probes/code/symbolic.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

class StandInScope final : public ImageScope {
public:
    StandInScope(const StandIn& stand_in, const Image::KnownPc& vantage, const Recovery* recovery)
        : ImageScope(stand_in.marker.function->image, &stand_in.marker.function->unit, vantage),
          stand_in_(stand_in), counter_(image().arch().program_counter),
          marker_address_(expr::plus(vantage.program_counter,
                                     stand_in.marker.position.address - vantage.address)),
          at_marker_(scope_at(image(), stand_in.marker, expr::reg(counter_), recovery)) {}

    std::optional<Variable> local(const std::string& name) override {
        std::optional<Variable> found = seen_from_marker(name);
        if (found)
            found->storage = seen_from_site(std::move(found->storage));
        return found;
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
    std::optional<Variable> seen_from_marker(const std::string& name) {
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

    // A program's globals are found from the program counter.
    [[nodiscard]] Storage seen_from_site(Storage storage) const {
        for (Piece& piece : storage) {
            if (piece.expression)
                piece.expression = with_register(piece.expression, counter_, marker_address_);
            if (piece.pointee)
                piece.pointee = std::make_shared<const Storage>(seen_from_site(*piece.pointee));
        }
        return storage;
    }

    const StandIn& stand_in_;
    u32 counter_;
    Expr marker_address_;
    std::unique_ptr<Scope> at_marker_;
};

} // namespace

std::unique_ptr<Scope> stand_in_scope(const StandIn& stand_in, const Image::KnownPc& vantage,
                                      const Recovery* recovery) {
    return std::make_unique<StandInScope>(stand_in, vantage, recovery);
}

} // namespace probec
