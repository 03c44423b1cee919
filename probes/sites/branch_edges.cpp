#include "probes/sites/branch_edges.h"

#include "probes/sites/unmarked_places.h"

#include <algorithm>

namespace probec {
namespace {

using Indices = std::set<Flow::Index>;

class EdgeSearch {
public:
    EdgeSearch(const std::vector<Candidate>& other, const std::vector<Candidate>& choice,
               Tokens test, const SourceStatement& next, const FunctionSource& source)
        : model_(choice[0]), function_(*model_.function), flow_(function_.flow()), source_(source),
          choice_(choice), other_(other), test_(test), next_(next) {
        for (const Candidate& marker : choice)
            starts_.insert(index_of(marker));
    }

    std::vector<Candidate> edges() {
        if (!find_undecided())
            return {};
        std::vector<Candidate> all;
        for (const Flow::Index from : undecided_)
            for (const Flow::Index to : flow_.successors(from)) {
                // A path that ends in a trap has not finished the test.
                if ((undecided_.contains(to) && !starts_.contains(to)) || passes_other(from, to) ||
                    function_.frequencies().count(from, to) == 0)
                    continue;
                if (!is_branch_of_test(from) || may_go_on_testing(to))
                    return {};
                all.push_back(candidate_on(from, to));
            }
        return all;
    }

private:
    [[nodiscard]] Flow::Index index_of(const Candidate& marker) const {
        return flow_.index_of(marker.position.address).value_or(0);
    }
    [[nodiscard]] u64 address_of(Flow::Index at) const { return flow_.instructions()[at].address; }

    [[nodiscard]] bool passes_other(Flow::Index from, Flow::Index to) const {
        return std::ranges::any_of(other_, [&](const Candidate& marker) {
            return index_of(marker) == to &&
                   (marker.only_from.empty() || std::ranges::count(marker.only_from, from) != 0);
        });
    }

    // The instructions from which the other side can still be reached. False unless they run only
    // as part of the test.
    bool find_undecided() {
        std::vector<Flow::Index> pending;
        const auto add = [&](Flow::Index at) {
            if (undecided_.insert(at).second && !starts_.contains(at))
                pending.push_back(at);
        };
        for (const Candidate& marker : other_) {
            if (starts_.contains(index_of(marker)))
                return false;
            std::ranges::for_each(marker.only_from.empty() ? flow_.predecessors(index_of(marker))
                                                           : marker.only_from,
                                  add);
        }
        while (!pending.empty()) {
            const Flow::Index at = pending.back();
            pending.pop_back();
            if (address_of(at) == function_.entry() || has_other_marker(at, 0))
                return false;
            std::ranges::for_each(flow_.predecessors(at), add);
        }
        return std::ranges::all_of(choice_, [&](const Candidate& marker) {
            return marker.only_from.empty() && undecided_.contains(index_of(marker)) &&
                   !has_other_marker(index_of(marker), marker.position.view);
        });
    }

    [[nodiscard]] bool has_other_marker(Flow::Index at, u64 first_view) const {
        return std::ranges::any_of(function_.rows_at(address_of(at)), [&](const Row& row) {
            return row.view >= first_view && source_.has_marker(model_.instance, row) &&
                   !is_placed_in(row, test_);
        });
    }

    [[nodiscard]] bool is_of_test(Flow::Index at) const {
        const InstancePlace* place = function_.place_in(model_.instance, at);
        return place != nullptr && is_placed_in(place->source, test_);
    }

    [[nodiscard]] bool is_branch_of_test(Flow::Index at) const {
        const Instruction& branch = flow_.instructions()[at];
        return branch.is_direct_jump() && branch.falls_through() && is_of_test(at);
    }

    // The outcome may be certain before a call in the test has done all its work. Or it is still
    // open, and the other side has lost its marker on this path.
    [[nodiscard]] bool may_go_on_testing(Flow::Index first) const {
        bool found = false;
        const auto goes_past = [&](Flow::Index at) {
            if (found || starts_.contains(at))
                return false;
            found = is_of_test(at) &&
                    (flow_.effects(at).stores || undecided_.contains(at) || is_branch_of_test(at) ||
                     flow_.instructions()[at].kind == Instruction::Kind::Call);
            return !found;
        };
        if (goes_past(first))
            flow_.walk_on(first, goes_past);
        return found;
    }

    [[nodiscard]] Candidate candidate_on(Flow::Index from, Flow::Index to) const {
        Candidate branch = model_;
        branch.position = {address_of(from)};
        Candidate edge = model_;
        edge.position = {address_of(to), 0};
        if (flow_.predecessors(to).size() > 1)
            edge.only_from = {from};
        edge.stand_in = stand_in_between(branch, {test_}, next_, source_);
        return edge;
    }

    const Candidate& model_;
    const Function& function_;
    const Flow& flow_;
    const FunctionSource& source_;
    const std::vector<Candidate>& choice_;
    const std::vector<Candidate>& other_;
    Tokens test_;
    const SourceStatement& next_;
    Indices starts_;
    Indices undecided_;
};

} // namespace

std::optional<Fork> fork_before(const FunctionSource& source, const SourceStatement& statement) {
    const SourceFlow& flow = source.flow();
    const SourceStep* own = source.step_of(statement);
    if (own == nullptr || own->previous.size() != 1)
        return std::nullopt;
    const SourceStep& test = flow[own->previous[0]];
    if (test.text[0] != "if" || test.next.size() != 2)
        return std::nullopt;
    const SourceStep& other = flow[test.next[&flow[test.next[0]] == own ? 1 : 0]];
    const SourceStatement* choice = source.statement_with(test.text[0]);
    const SourceStatement* first = source.statement_with(other.text[0]);
    // A loop's head is also reached from its body.
    const auto is_from_elsewhere = [&](size_t step) {
        return &flow[step] != &test && !first->holds(flow[step].text[0]);
    };
    if (choice == nullptr || first == nullptr || first == &statement ||
        first->tokens.data() != other.text.data() ||
        std::ranges::any_of(other.previous, is_from_elsewhere))
        return std::nullopt;
    return Fork{*choice, *first, test.text};
}

std::vector<Candidate> edges_away_from(const std::vector<Candidate>& other,
                                       const std::vector<Candidate>& choice, Tokens test,
                                       const SourceStatement& next) {
    const auto source = FunctionSource::of(*choice.at(0).function, choice[0].instance);
    return source && choice[0].kind == Candidate::Kind::Statement
               ? EdgeSearch(other, choice, test, next, *source).edges()
               : std::vector<Candidate>{};
}

} // namespace probec
