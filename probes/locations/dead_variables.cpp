#include "probes/locations/dead_variables.h"

#include <algorithm>

namespace probec {
namespace {

std::optional<size_t> step_of_marker(const Candidate& marker, const FunctionSource& source) {
    const SourceStatement* statement = source.first_statement_on(marker.line);
    const SourceStep* step = statement != nullptr ? source.step_of(*statement) : nullptr;
    return step != nullptr ? std::optional(static_cast<size_t>(step - source.flow().data()))
                           : std::nullopt;
}

const Assigning* assignment_in(const SourceStep& step, const std::vector<Assigning>& assignments) {
    const auto found =
        std::find_if(assignments.rbegin(), assignments.rend(),
                     [&](const Assigning& one) { return is_part_of(one.clause[0], step.text); });
    return found != assignments.rend() ? &*found : nullptr;
}

// Visits each step once. A path ends where `visit` gives false.
void walk_steps(const SourceFlow& flow, std::vector<size_t> pending,
                std::vector<size_t> SourceStep::* edges,
                const std::function<bool(const SourceStep&)>& visit) {
    for (std::set<size_t> seen; !pending.empty();) {
        const size_t step = pending.back();
        pending.pop_back();
        if (seen.insert(step).second && visit(flow[step]))
            std::ranges::copy(flow[step].*edges, std::back_inserter(pending));
    }
}

} // namespace

bool is_dead(const DescribedVariable& described, const FunctionSource& source,
             const std::vector<Assigning>& assignments) {
    const Candidate& marker = described.marker;
    const auto& code = marker.function->instructions_of(marker.instance);
    const auto start = step_of_marker(marker, source);
    if (!start)
        return false;
    bool is_read = false;
    walk_steps(source.flow(), {*start}, &SourceStep::next, [&](const SourceStep& step) {
        const Assigning* assignment = assignment_in(step, assignments);
        const bool has_code =
            step.text[0] == "return" ||
            code.lower_bound(step.text[0].line) != code.upper_bound(step.text.back().line);
        const auto uses = std::ranges::count_if(step.text, [&](const Token& token) {
            return token == name_of(described.variable) &&
                   !is_one_of((&token)[-1].text, {".", "->"});
        });
        is_read |= has_code && uses > (assignment != nullptr && !assignment->is_update ? 1 : 0);
        return !is_read && (assignment == nullptr || assignment->is_update);
    });
    return !is_read;
}

std::set<const Assigning*> last_assignments(const DescribedVariable& described,
                                            const FunctionSource& source,
                                            const std::vector<Assigning>& assignments) {
    std::set<const Assigning*> last;
    if (const auto start = step_of_marker(described.marker, source))
        walk_steps(source.flow(), source.flow()[*start].previous, &SourceStep::previous,
                   [&](const SourceStep& step) {
                       const Assigning* assignment = assignment_in(step, assignments);
                       if (assignment != nullptr || &step == source.flow().data())
                           last.insert(assignment);
                       return assignment == nullptr;
                   });
    return last;
}

} // namespace probec
