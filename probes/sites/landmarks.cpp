#include "probes/sites/landmarks.h"

#include "probes/sites/code_effects.h"
#include "probes/sites/marker_counts.h"

#include <algorithm>

namespace probec {

// GCC often knows how the first or the last test ends, so these are never complete.
Landmarks::Known Landmarks::loop_tests(size_t step) const {
    Known tests;
    const Tokens head = graph_.step(step).text;
    const auto& code = function_.instructions_of(instance_);
    for (auto own = code.lower_bound(head[0].line); own != code.upper_bound(head.back().line);
         ++own)
        if (const Instruction& branch = flow_.instructions()[own->second];
            branch.kind == Instruction::Kind::Branch && graph_.step_of_code(own->second) == step)
            tests.places.push_back(
                {Candidate::Kind::Instruction, &function_, instance_, {branch.address}});
    return tests;
}

const Landmarks::Known& Landmarks::known(size_t step) {
    const auto [found, is_new] = known_.try_emplace(step);
    Known& own = found->second;
    if (!is_new)
        return own;
    if (graph_.step(step).is_loop_head)
        return own = loop_tests(step);
    const FunctionSource& source = graph_.source();
    const Token& first = graph_.step(step).text[0];
    const SourceStatement* statement = source.first_statement_on(first.line);
    MarkedStatement marked;
    if (step == 0)
        marked.markers = entry_candidates(function_, instance_);
    else if (statement != nullptr && statement->tokens.data() == &first &&
             first.line != source.first_line())
        marked = markers_of(function_, instance_, source, *statement);
    std::ranges::copy_if(marked.markers, std::back_inserter(own.places), [&](const Candidate& one) {
        const MarkedStatement alone{.markers = {one}};
        return one.instance == instance_ && alone.is_sure() && !alone.may_precede_test();
    });
    own.is_complete = !own.places.empty() && own.places.size() == marked.markers.size();
    return own;
}

// Without `from`, the path is the one that has passed the view before `first`.
std::optional<size_t> Landmarks::by_marker(std::optional<Flow::Index> from, Position first) {
    const Flow::Index at = flow_.index_of(first.address).value_or(0);
    // The markers at a join may be those of the path that falls through.
    const bool passes_all = !from || !flow_.is_join(at) || *from + 1 == at;
    for (const Row& row : function_.rows_at(first.address)) {
        if (!row.is_statement || row.view < first.view)
            continue;
        const auto step = graph_.step_of(row);
        const auto is_passed = [&](const Candidate& one) {
            return one.position == row.position() &&
                   (one.only_from.empty() || !from ||
                    std::ranges::count(one.only_from, *from) != 0);
        };
        if (step && std::ranges::any_of(of(*step), is_passed))
            return step;
        if (passes_all && (graph_.is_entry(row) || !function_.is_within(row, instance_)))
            return graph_.end();
    }
    return std::nullopt;
}

std::optional<size_t> Landmarks::by_code(Flow::Index at, size_t current) {
    const auto step = graph_.step_of_code(at);
    const Instruction::Kind kind = flow_.instructions()[at].kind;
    if (kind == Instruction::Kind::Return)
        return graph_.end();
    if (step == current)
        return std::nullopt;
    if (step && kind == Instruction::Kind::Branch && graph_.step(*step).is_loop_head)
        return step;
    if (!calls_or_stores(flow_, at) && !leaves_function(flow_, at))
        return std::nullopt;
    // A store can be made ahead of the markers in its block.
    for (const Flow::Index later : flow_.rest_of_block(at))
        if (later != at && kind != Instruction::Kind::Call && (!step || is_complete(*step)))
            if (const auto marked = by_marker({}, {flow_.instructions()[later].address, 0}))
                return marked;
    return step.value_or(graph_.end());
}

std::optional<size_t> Landmarks::on_edge(Flow::Index from, Flow::Index to, size_t current) {
    const auto step = by_marker(from, {flow_.instructions()[to].address, 0});
    return step ? step : by_code(to, current);
}

std::optional<size_t> Landmarks::after(const Candidate& marker, size_t current) {
    if (marker.kind == Candidate::Kind::Instruction)
        return std::nullopt;
    const auto step = by_marker({}, {marker.position.address, marker.position.view + 1});
    return step ? step : by_code(index_of(marker), current);
}

bool Landmarks::always_acts(size_t step) const {
    const Tokens text = graph_.step(step).text;
    const auto& code = function_.instructions_of(instance_);
    const auto is_own_action = [&](const auto& one) {
        const std::vector<InstancePlace>& places = function_.places_of(one.second);
        const Token* token = graph_.source().token_at(places[0].source);
        return places[0].instance == instance_ && token != nullptr && is_part_of(*token, text) &&
               calls_or_stores(flow_, one.second) && !graph_.source().may_be_macro(*token) &&
               std::none_of(text.data(), token, is_conditional);
    };
    return graph_.acting().contains(step) &&
           std::any_of(code.lower_bound(text[0].line), code.upper_bound(text.back().line),
                       is_own_action);
}

Landmarks::Steps Landmarks::reached(size_t from, MarkerGraph::Edges edges, const Steps& ends) {
    return graph_.reached_until(from, edges, [&](size_t step) {
        return ends.contains(step) || is_complete(step) || always_acts(step);
    });
}

} // namespace probec
