#include "probes/sites/unmarked_places.h"

#include "probes/names/expanded_source.h"

#include <algorithm>

namespace probec {

std::shared_ptr<const StandIn> stand_in_between(const Candidate& place,
                                                const std::vector<Tokens>& done,
                                                const SourceStatement& next,
                                                const FunctionSource& source) {
    const Token* end = &next.tokens.back();
    for (const SourceStatement& later : source.statements())
        if (later.region == next.region)
            end = std::max(end, &later.tokens.back());
    const Tokens following(next.tokens.data(), end + 1);
    const auto may_assign = [&](Tokens text, std::string_view name) {
        return may_change(text, name) ||
               source.may_assign_by_name(name, text.front().line, text.back().line);
    };
    StandIn stand_in{place};
    for (const Die variable : place.function->variables_of(place.instance))
        if (const std::string name = name_of(variable);
            std::ranges::any_of(done, [&](Tokens text) { return may_assign(text, name); }) ||
            may_assign(following, name))
            stand_in.variables.emplace_back(
                name, Variable{place.function->image.types().type_of(variable),
                               missing(Reason::NotKeptHere)});
    return std::make_shared<const StandIn>(std::move(stand_in));
}

} // namespace probec
