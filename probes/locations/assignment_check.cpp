#include "probes/locations/assignment_check.h"

namespace probec {

AssignmentCheck::AssignmentCheck(const DescribedVariable& described, const FunctionSource& source,
                                 std::vector<Assigning> assignments)
    : described_(described), source_(source), marker_(described.marker),
      function_(*marker_.function), flow_(function_.flow()), at_(described.at),
      piece_(described.piece), assignments_(std::move(assignments)),
      files_(files_of(function_, marker_.instance)) {}

const Assigning* AssignmentCheck::assignment_at(Flow::Index at) const {
    const InstancePlace* place = function_.place_in(marker_.instance, at);
    const auto found = std::ranges::find(assignments_, place != nullptr ? place->source.line : 0,
                                         [](const Assigning& one) { return one.clause[0].line; });
    return found != assignments_.end() ? &*found : nullptr;
}

bool AssignmentCheck::stores_to_slot(Flow::Index at) const {
    return described_.slot && described_.slot->is_stored_by(flow_.effects(at));
}

std::vector<const Assigning*> AssignmentCheck::vanished_assignments() const {
    std::vector<const Assigning*> vanished;
    for (const Assigning& one : assignments_)
        if (one.clause.back().line < marker_.line &&
            !function_.instructions_of(marker_.instance).contains(one.clause[0].line) &&
            !(one.literal && one.literal == constant_of(piece_.expression)))
            vanished.push_back(&one);
    if (!vanished.empty())
        walk_back(
            at_, marker_.position.view, [&](Flow::Index /*at*/) { return !vanished.empty(); },
            [&](const Assigning& marked, const Row& /*row*/, Flow::Index at) {
                std::erase_if(vanished, [&](const Assigning* one) {
                    return one == &marked || (one < &marked && flow_.dominates(at, at_));
                });
                return true;
            });
    return vanished;
}

} // namespace probec
