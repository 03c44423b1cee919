#include "probes/sites/statement_ends.h"

#include "probes/sites/unmarked_places.h"

#include <algorithm>

namespace probec {
namespace {

class EndSearch {
public:
    EndSearch(const std::vector<Candidate>& markers, Tokens text, const SourceStatement& next,
              const FunctionSource& source)
        : function_(*markers[0].function), flow_(function_.flow()), instance_(markers[0].instance),
          text_(text), next_(next), source_(source) {
        for (const Candidate& marker : markers)
            starts_.insert(flow_.index_of(marker.position.address).value_or(0));
    }

    [[nodiscard]] std::optional<Candidate> end_after(const Candidate& marker) const {
        const Flow::Index start = flow_.index_of(marker.position.address).value_or(0);
        if (!marker.only_from.empty() || has_later_marker(start, marker.position.view))
            return std::nullopt;
        std::optional<Flow::Index> last;
        std::vector<Flow::Index> stops; // where something else has begun
        bool has_acted = false;         // or its store may be part of a later one
        const auto goes_past = [&](Flow::Index at) {
            const bool is_in_reach = at == start || !has_later_marker(at, 0);
            if (is_in_reach && can_end(start, at) && (!last || flow_.dominates(*last, at)))
                last = at;
            if (!is_in_reach || ((acts(at) || moves_stack(at)) && !is_own(at))) {
                stops.push_back(at);
                return false;
            }
            has_acted |= acts(at);
            return true;
        };
        if (goes_past(start))
            flow_.walk_on(start,
                          [&](Flow::Index at) { return !starts_.contains(at) && goes_past(at); });
        if (!last || !has_acted || has_work_left(*last))
            return std::nullopt;
        const auto leads_to_last = [&, end = *last](Flow::Index at) {
            return at != end && flow_.leads_to(at, end, starts_);
        };
        return std::ranges::none_of(stops, leads_to_last)
                   ? std::optional(candidate_at(marker, *last))
                   : std::nullopt;
    }

private:
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }

    [[nodiscard]] bool can_end(Flow::Index start, Flow::Index at) const {
        return flow_.dominates(start, at) && function_.frequencies().are_equal(start, at) &&
               flow_.instructions()[at].kind != Instruction::Kind::Padding &&
               !function_.image.refusal(address_of(at));
    }

    // Of another statement of the function, or of its callers.
    [[nodiscard]] bool has_later_marker(Flow::Index at, u64 first_view) const {
        return std::ranges::any_of(function_.rows_at(address_of(at)), [&](const Row& row) {
            return row.is_statement && row.view >= first_view &&
                   (source_.has_marker(instance_, row) ? !is_placed_in(row, text_)
                                                       : !function_.is_within(row, instance_));
        });
    }

    [[nodiscard]] bool is_own(Flow::Index at) const {
        const InstancePlace* place = function_.place_in(instance_, at);
        return place != nullptr && is_placed_in(place->source, text_);
    }

    // The epilogue frees the slots of variables that are still described.
    [[nodiscard]] bool moves_stack(Flow::Index at) const {
        return flow_.changes_register(function_.image.arch().stack_pointer, at);
    }

    // A jump may be a tail call.
    [[nodiscard]] bool acts(Flow::Index at) const {
        const Instruction& here = flow_.instructions()[at];
        return flow_.effects(at).stores || here.kind == Instruction::Kind::Call ||
               (flow_.successors(at).empty() && here.kind != Instruction::Kind::Return &&
                is_own(at));
    }

    [[nodiscard]] bool has_work_left(Flow::Index first) const {
        bool found = acts(first) && is_own(first);
        flow_.walk_on(first, [&](Flow::Index at) {
            found |= !starts_.contains(at) && acts(at) && is_own(at);
            return !found && !starts_.contains(at);
        });
        return found;
    }

    [[nodiscard]] Candidate candidate_at(const Candidate& marker, Flow::Index at) const {
        Candidate end = marker;
        end.position = {address_of(at)};
        end.line = next_.tokens[0].line;
        end.stand_in = stand_in_between(end, {text_}, next_, source_);
        return end;
    }

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    Tokens text_;
    const SourceStatement& next_;
    const FunctionSource& source_;
    std::set<Flow::Index> starts_;
};

} // namespace

const SourceStatement* statement_before(const FunctionSource& source,
                                        const SourceStatement& statement) {
    const SourceFlow& flow = source.flow();
    const SourceStep* own = source.step_of(statement);
    if (own == nullptr || own->previous.size() != 1 || flow[own->previous[0]].next.size() != 1)
        return nullptr;
    const Tokens text = flow[own->previous[0]].text;
    const SourceStatement* before = source.statement_with(text[0]);
    return before != nullptr && before->tokens.size() == text.size() && text.back() == ";" &&
                   before->region == statement.region && text.back().line < statement.tokens[0].line
               ? before
               : nullptr;
}

std::vector<Candidate> ends_of_statement(const std::vector<Candidate>& markers, Tokens text,
                                         const SourceStatement& next,
                                         const FunctionSource& source) {
    const EndSearch search(markers, text, next, source);
    std::vector<Candidate> all;
    for (const Candidate& marker : markers) {
        auto end =
            marker.kind == Candidate::Kind::Statement ? search.end_after(marker) : std::nullopt;
        if (!end)
            return {};
        all.push_back(std::move(*end));
    }
    return all;
}

} // namespace probec
