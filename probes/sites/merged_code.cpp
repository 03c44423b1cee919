#include "probes/sites/merged_code.h"

#include "probes/sites/function_source.h"
#include "probes/sites/joins.h"
#include "probes/sites/unique_actions.h"

#include <algorithm>

namespace probec {
namespace {

// A join that has no marker, so the paths meet within a statement.
class UnmarkedJoin {
public:
    UnmarkedJoin(const Function& function, Flow::Index at)
        : function_(function), flow_(function.flow()), at_(at) {}

    [[nodiscard]] bool may_merge_code() const {
        return std::ranges::any_of(flow_.predecessors(at_), [&](Flow::Index from) {
            return !flow_.instructions()[from].falls_through() && !ends_sanitisers_report(from);
        });
    }

    // Whether all paths come from within one statement, and the source goes on from that to the
    // statement of a marker in the block, which is at most `marker`.
    [[nodiscard]] bool ends_statement_before(Position marker) const {
        for (const Flow::Index at : flow_.rest_of_block(at_))
            for (const Row& row : rows_of(at))
                if (row.is_statement && row.position() <= marker && follows_its_dominator(row))
                    return true;
        return false;
    }

private:
    [[nodiscard]] std::span<const Row> rows_of(Flow::Index at) const {
        return function_.rows_at(flow_.instructions()[at].address);
    }

    // A check that fails goes on where it would have, after a call that reports it.
    [[nodiscard]] bool ends_sanitisers_report(Flow::Index jump) const {
        const Flow::Index start = flow_.basic_block_start(jump);
        bool reports = false;
        for (Flow::Index at = start; at <= jump; at++) {
            const Instruction& own = flow_.instructions()[at];
            if (own.kind == Instruction::Kind::Call)
                reports |= std::ranges::any_of(
                    function_.image.symbols().functions_at(own.target), [](const Symbol* callee) {
                        return std::string_view(callee->name).starts_with("__ubsan_handle_") ||
                               std::string_view(callee->name).starts_with("__asan_report_");
                    });
        }
        return reports && flow_.predecessors(start) == std::vector{flow_.dominator_of(at_)};
    }

    [[nodiscard]] const void* origin_of(const Row& row) const {
        return function_.origin_of_line({function_.unit.lines().file_name(row.file), row.line});
    }

    [[nodiscard]] bool follows_its_dominator(const Row& marker) const {
        const auto instance =
            std::ranges::find(function_.instances, origin_of(marker), &Instance::origin);
        const auto source =
            instance == function_.instances.end()
                ? std::nullopt
                : FunctionSource::of(function_,
                                     static_cast<size_t>(instance - function_.instances.begin()));
        const SourceStatement* own = source ? source->first_statement_on(marker.line) : nullptr;
        if (own == nullptr || !own->dominator || own->tokens[0].column != marker.column)
            return false;
        const SourceStatement& before = source->statements()[own->dominator.value_or(0)];
        const auto is_own = [&](const Row& row) { return origin_of(row) == instance->origin; };
        const auto comes_from_it = [&](Flow::Index from) {
            const std::vector<const Row*> last = last_markers(function_, from, is_own);
            return !last.empty() && std::ranges::all_of(last, [&](const Row* row) {
                return before.spans(row->line);
            });
        };
        const auto begins_it = [&](Flow::Index at) {
            return std::ranges::any_of(rows_of(at), [&](const Row& row) {
                return row.is_statement && is_own(row) && before.spans(row.line);
            });
        };
        return before.region == own->region && !before.spans(marker.line) &&
               comes_from_it(flow_.dominator_of(at_)) &&
               !flow_.is_reached_without(at_, begins_it) &&
               std::ranges::all_of(flow_.predecessors(at_), comes_from_it);
    }

    const Function& function_;
    const Flow& flow_;
    Flow::Index at_;
};

// Whether a loop or a goto may lead to the statement from a later one.
bool may_run_again(const FunctionSource& source, const SourceStatement& statement) {
    const SourceStatement* first = &statement;
    while (first->dominator)
        first = &source.statements()[first->dominator.value_or(0)];
    return first != source.statements().data() ||
           std::ranges::any_of(source.statements(), [&](const SourceStatement& loop) {
               return loop.holds(statement.tokens[0]) &&
                      (loop.is_loop() || source.is_macro_loop(loop));
           });
}

// Whether the function returns after `from`, in the same branch and before `statement` can begin.
bool returns_after(const SourceStatement& from, const SourceStatement& statement) {
    const auto end = std::find_if(&from, &statement, [&](const SourceStatement& one) {
        return one.region != from.region || one.tokens[0] == "return";
    });
    return end != &statement && end->region == from.region;
}

} // namespace

bool is_entered_from_elsewhere(const Candidate& marker, const SourceStatement& statement) {
    const Function& function = *marker.function;
    const Flow& flow = function.flow();
    const auto source = FunctionSource::of(function, marker.instance);
    const auto at = flow.index_of(marker.position.address);
    if (!source || !at)
        return false;
    const auto is_own = [&](const Row& row) { return source->has_marker(marker.instance, row); };
    const Flow::Index start =
        flow.basic_block_start(marker.only_from.empty() ? *at : marker.only_from[0]);
    // Then what comes before the block is of another call.
    for (Flow::Index one = start; one <= *at; one++)
        for (const Row& row : function.rows_at(flow.instructions()[one].address))
            if (is_own(row) && row.position() < marker.position && row.line <= source->first_line())
                return false;
    const auto cannot_precede = [&](const Row* row) {
        if (text_place(*row) > text_place(statement.tokens.back()))
            return !may_run_again(*source, statement);
        const SourceStatement* from = source->first_statement_on(row->line);
        return from != nullptr && from < &statement && returns_after(*from, statement);
    };
    return std::ranges::any_of(flow.predecessors(start), [&](Flow::Index from) {
        return std::ranges::any_of(last_markers(function, from, is_own), cannot_precede);
    });
}

bool is_in_merged_code(const Function& function, Position marker) {
    const Flow& flow = function.flow();
    const Flow::Index start = flow.basic_block_start(flow.index_of(marker.address).value_or(0));
    return flow.is_shared_case(start) ||
           (flow.is_join(start) &&
            std::ranges::none_of(function.rows_at(flow.instructions()[start].address),
                                 &Row::is_statement) &&
            UnmarkedJoin(function, start).may_merge_code());
}

void clear_doubt_of_merging(std::vector<Candidate>& markers) {
    // Copies that were specialised for a constant and merged again keep that of one.
    if (markers.size() != 1 || markers[0].arrival != Arrival::InMergedCode ||
        markers[0].doubt != Reason::SharedAddress)
        return;
    Candidate& marker = markers[0];
    const Flow& flow = marker.function->flow();
    const Flow::Index start =
        flow.basic_block_start(flow.index_of(marker.position.address).value_or(0));
    if (!flow.is_shared_case(start) &&
        (UnmarkedJoin(*marker.function, start).ends_statement_before(marker.position) ||
         precedes_unique_action(marker))) {
        marker.arrival = Arrival::AllPaths;
        marker.doubt = {};
    }
}

} // namespace probec
