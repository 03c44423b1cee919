#include "probes/sites/threaded_jumps.h"

#include "common/base/text.h"
#include "probes/sites/marker_graph.h"
#include "probes/sites/open_tests.h"

#include <algorithm>
#include <ranges>

namespace probec {
namespace {

constexpr int most_skipped_statements = 4;

class Gap {
public:
    Gap(const Candidate& marker, const FunctionSource& source, const SourceStatement& statement,
        const SourceStatement& skipped)
        : function_(*marker.function), flow_(function_.flow()), marker_(marker), source_(source),
          statement_(statement), skipped_(skipped),
          at_(flow_.index_of(marker.position.address).value_or(0)) {}

    // Merged code would be the whole basic block, so one action that no other place has rules it
    // out.
    [[nodiscard]] bool has_unique_code() const {
        return std::ranges::any_of(flow_.rest_of_block(at_), [&](Flow::Index at) {
            const Effects effects = flow_.effects(at);
            const InstancePlace* place = function_.place_in(marker_.instance, at);
            const Token* token = place != nullptr ? source_.token_at(place->source) : nullptr;
            if (token == nullptr || token < statement_.tokens.data())
                return false;
            const bool is_member = *token == "=" && (token[-2] == "->" || token[-2] == ".");
            const Token& name = is_member ? token[-1] : *token;
            const auto is_same = [&](const Token& other) {
                return other == name && (&other)[1] == (&name)[1];
            };
            return (flow_.instructions()[at].kind == Instruction::Kind::Call ||
                    (effects.stores && !effects.uses_stack)) &&
                   (is_member || source_.has_arguments(name)) &&
                   std::ranges::count_if(source_.body(), is_same) == 1 &&
                   !is_in_earlier_callee(is_same);
        });
    }

    // The last marker on each path that lacks the skipped statement's. Null for one that has none.
    [[nodiscard]] std::set<const Row*> markers_before() const {
        std::set<const Row*> found;
        const auto goes_on = [&](Flow::Index at) {
            for (const Row& row :
                 function_.rows_at(flow_.instructions()[at].address) | std::views::reverse) {
                if (!source_.has_marker(marker_.instance, row) ||
                    (at == at_ && row.position() >= marker_.position))
                    continue;
                if (row.line == skipped_.tokens[0].line)
                    return false;
                if (row.line < skipped_.tokens[0].line || row.line >= statement_.tokens[0].line) {
                    found.insert(&row);
                    return false;
                }
            }
            if (flow_.instructions()[at].address == function_.entry())
                found.insert(nullptr);
            return !found.contains(nullptr);
        };
        const Flow::Index last = marker_.only_from.empty() ? at_ : marker_.only_from[0];
        if (goes_on(at_) && (last == at_ || goes_on(last)))
            flow_.walk_back(last, goes_on);
        return found;
    }

    // Whether the source goes from the marker `from` to the statement without acting, and wherever
    // else it can go so has markers of its own. Then nothing there has been merged away.
    [[nodiscard]] bool has_no_other_way(const Row& from) const {
        const MarkerGraph* graph = MarkerGraph::of(function_, marker_.instance);
        const auto wanted = graph != nullptr ? graph->step_of(statement_) : std::nullopt;
        if (!wanted)
            return false;
        MarkerGraph::Steps barriers = graph->acting();
        barriers.insert(*wanted);
        const MarkerGraph::Steps reached =
            graph->reached(graph->step_of(from).value_or(0), &SourceStep::next, barriers);
        const auto may_be_merged = [&](size_t step) {
            if (step == graph->end() || graph->marked().contains(step))
                return false;
            const Tokens text = graph->step(step).text;
            return !only_sets_locals(source_, text) ||
                   !(text.back() == ":" || text[0].is_directive() || is_on_the_way(text[0]));
        };
        return reached.contains(*wanted) && std::ranges::none_of(reached, may_be_merged);
    }

    // Whether the source goes from the marker `from` to the skipped statement, past none that acts.
    [[nodiscard]] bool leads_to_skipped(const Row& from) const {
        const SourceStatement* later = &skipped_;
        for (int count = 0; count < most_skipped_statements && can_vanish(*later); count++) {
            if (!later->dominator)
                return later == source_.statements().data() && from.line <= source_.first_line();
            const SourceStatement& earlier = source_.statements()[later->dominator.value_or(0)];
            if (from.line == earlier.tokens[0].line)
                return true;
            if (earlier.spans(from.line))
                return !earlier.holds(later->tokens[0]) &&
                       std::ranges::none_of(earlier.tokens, [&](const Token& token) {
                           return token.line >= from.line && is_jump(token) &&
                                  (!earlier.is_loop() || token == "return" || token == "goto");
                       });
            later = &earlier;
        }
        return false;
    }

private:
    [[nodiscard]] bool is_on_the_way(const Token& first) const {
        for (auto index = statement_.dominator; index;
             index = source_.statements()[*index].dominator)
            if (source_.statements()[*index].tokens.data() == &first)
                return true;
        return false;
    }

    // Whether a function that is inlined into an earlier statement has such a token.
    [[nodiscard]] bool
    is_in_earlier_callee(const std::function<bool(const Token&)>& is_wanted) const {
        const std::vector<Instance>& all = function_.instances;
        bool is_earlier = false;
        for (size_t i = marker_.instance + 1; i < all.size() && all[i].parent >= marker_.instance;
             i++) {
            if (all[i].parent == marker_.instance)
                is_earlier = function_.unit.call_of(all[i].die).line < statement_.tokens[0].line;
            if (const auto callee = is_earlier ? FunctionSource::of(function_, i) : std::nullopt;
                callee && std::ranges::any_of(callee->body(), is_wanted))
                return true;
        }
        return false;
    }

    // A test, or a statement that makes no call and stores nothing.
    [[nodiscard]] bool can_vanish(const SourceStatement& statement) const {
        const Tokens own = source_.region_of(statement.tokens[0]).statement;
        return statement.tokens[0] == "if" || (!own.empty() && only_sets_locals(source_, own));
    }

    const Function& function_;
    const Flow& flow_;
    const Candidate& marker_;
    const FunctionSource& source_;
    const SourceStatement& statement_;
    const SourceStatement& skipped_;
    Flow::Index at_;
};

} // namespace

bool is_reached_by_threading(const Candidate& marker, const FunctionSource& source,
                             const SourceStatement& statement, const SourceStatement& skipped) {
    const Gap gap(marker, source, statement, skipped);
    const bool is_unique = gap.has_unique_code();
    return std::ranges::all_of(gap.markers_before(), [&](const Row* from) {
        return from != nullptr &&
               ((is_unique && gap.leads_to_skipped(*from)) || gap.has_no_other_way(*from));
    });
}

} // namespace probec
