#include "probes/sites/bypassed_statements.h"

#include "probes/sites/split_functions.h"

#include <algorithm>

namespace probec {
namespace {

// Of the source's flow. One more stands for the function's end.
using Steps = std::set<size_t>;

class BypassSearch {
public:
    BypassSearch(const Function& function, size_t instance, const FunctionSource& source,
                 size_t wanted, const std::set<Flow::Index>& stops)
        : function_(function), flow_(function.flow()), instance_(instance), source_(source),
          steps_(source.flow()), end_(steps_.size()), wanted_(wanted), stops_(stops) {
        for (const Row& row : function.rows())
            if (const auto step = step_of(row))
                marked_.insert(*step);
        marked_.insert(wanted);
    }

    [[nodiscard]] std::optional<u64> find() const {
        const Steps later = reached(wanted_, &SourceStep::next, {});
        for (const size_t before : reached(wanted_, &SourceStep::previous, marked_)) {
            if (!marked_.contains(before))
                continue;
            Steps expected = reached(before, &SourceStep::next, marked_);
            expected.insert(before);
            for (const Candidate& marker : unchecked_statements(
                     function_, files_of(function_, instance_), steps_[before].text[0].line))
                if (marker.instance == instance_ && !marker.doubt && step_at(marker) == before &&
                    std::ranges::any_of(surprises(marker.position, before, expected),
                                        [&](size_t step) { return later.contains(step); }))
                    return marker.position.address;
        }
        return std::nullopt;
    }

private:
    [[nodiscard]] std::optional<size_t> step_of(const Row& row) const {
        if (!source_.has_marker(instance_, row))
            return std::nullopt;
        const auto after =
            std::ranges::upper_bound(steps_, text_place(row), {},
                                     [](const SourceStep& one) { return text_place(one.text[0]); });
        return after - steps_.begin() > 1 && text_place(row) <= text_place(after[-1].text.back())
                   ? std::optional(static_cast<size_t>(after - steps_.begin()) - 1)
                   : std::nullopt;
    }

    [[nodiscard]] std::optional<size_t> step_at(const Candidate& marker) const {
        const auto rows = function_.rows_at(marker.position.address);
        const auto row = std::ranges::find(rows, marker.position.view, &Row::view);
        return row != rows.end() ? step_of(*row) : std::nullopt;
    }

    // Up to and with the first of `barriers` on each path.
    [[nodiscard]] Steps reached(size_t from, std::vector<size_t> SourceStep::* edges,
                                const Steps& barriers) const {
        Steps found;
        for (std::vector pending{from}; !pending.empty();) {
            const SourceStep& step = steps_[pending.back()];
            pending.pop_back();
            if (edges == &SourceStep::next && may_end_function(step))
                found.insert(end_);
            for (const size_t other : step.*edges)
                if (found.insert(other).second && !barriers.contains(other))
                    pending.push_back(other);
        }
        return found;
    }

    // The flow has no edges to the end, so a test has one less than it should if it leads there.
    [[nodiscard]] bool may_end_function(const SourceStep& step) const {
        const bool is_test = step.is_loop_head || is_one_of(step.text[0].text, {"if", "switch"});
        return step.next.size() < (is_test ? 2U : 1U) || step.text[0] == "switch" ||
               std::ranges::any_of(
                   step.text,
                   [&](const Token& token) {
                       return source_.hides_jump(token) || token.text.starts_with("return");
                   });
    }

    // The first steps that the code comes to after `start`, if they are not `expected`.
    [[nodiscard]] Steps surprises(Position start, size_t own, const Steps& expected) const {
        Steps found;
        const auto goes_past = [&](Flow::Index at, u64 first_view) {
            std::optional<size_t> first;
            for (const Row& row : function_.rows_at(flow_.instructions()[at].address)) {
                if (!row.is_statement || row.view < first_view)
                    continue;
                const auto step = function_.is_within(row, instance_) ? step_of(row) : end_;
                if (step && step != own && expected.contains(*step))
                    return false;
                first = first || step == own ? first : step;
            }
            // The markers at a join may be those of another path.
            if (first && first_view == 0 && flow_.is_join(at))
                first.reset();
            if (!first && leaves_function(flow_, at) && !expected.contains(end_))
                first = end_;
            if (first && !stops_.contains(at))
                found.insert(*first);
            return !first && !stops_.contains(at);
        };
        const Flow::Index from = flow_.index_of(start.address).value_or(0);
        if (goes_past(from, start.view + 1))
            flow_.walk_on(from, [&](Flow::Index at) { return at != from && goes_past(at, 0); });
        return found;
    }

    const Function& function_;
    const Flow& flow_;
    size_t instance_;
    const FunctionSource& source_;
    const SourceFlow& steps_;
    size_t end_;
    size_t wanted_;
    const std::set<Flow::Index>& stops_;
    Steps marked_;
};

} // namespace

std::optional<u64> path_past_statement(const Function& function, size_t instance,
                                       const SourceStatement& statement,
                                       const std::set<Flow::Index>& stops) {
    const auto source = FunctionSource::of(function, instance);
    const SourceStep* step = source ? source->step_of(statement) : nullptr;
    if (!source || step == nullptr || is_split(function, instance))
        return std::nullopt;
    return BypassSearch(function, instance, *source,
                        static_cast<size_t>(step - source->flow().data()), stops)
        .find();
}

} // namespace probec
